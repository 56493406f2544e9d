#include "jit/kernel_spec.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace sj {
namespace {

std::string FactType(Fact fact) {
  if (fact == Fact()) return "Fact<>";
  return absl::StrCat("Fact<", fact.min, ", ", fact.max, ", ", fact.divisor,
                      ">");
}

std::string FactSummary(Fact fact) {
  if (fact.min == fact.max) return absl::StrCat(fact.min);
  std::string text = "?";
  if (fact.divisor != 1) absl::StrAppend(&text, "%", fact.divisor);
  if (fact.min > 0) absl::StrAppend(&text, ">=", fact.min);
  if (fact.max != Fact().max) absl::StrAppend(&text, "<=", fact.max);
  return text;
}

template <typename T, typename Format>
std::string Join(absl::Span<const T> items, absl::string_view separator,
                 Format format) {
  return absl::StrJoin(items, separator, [&](std::string* out, const T& item) {
    absl::StrAppend(out, format(item));
  });
}

std::string Alias(absl::string_view name, absl::string_view type) {
  return absl::StrCat("using ", name, " = ", type, ";");
}

std::string ListAlias(absl::string_view name, absl::string_view types) {
  return Alias(name, absl::StrCat("List<", types, ">"));
}

void AddOnce(std::vector<std::string>& items, std::string item) {
  if (std::ranges::count(items, item) == 0) items.push_back(std::move(item));
}

}  // namespace

absl::string_view KernelTypeName(DType dtype) {
  constexpr std::array kNames = {"Bool",    "uint8_t", "int8_t", "int16_t",
                                 "int32_t", "int64_t", "Half",   "BFloat16",
                                 "float",   "double"};
  return kNames[static_cast<size_t>(dtype)];
}

KernelSpec& KernelSpec::Include(std::string header) {
  AddOnce(headers_, std::move(header));
  return *this;
}

KernelSpec& KernelSpec::Define(std::string code) {
  AddOnce(definitions_, std::move(code));
  return *this;
}

KernelSpec& KernelSpec::SetType(absl::string_view name, DType dtype) {
  return SetMember(name, Alias(name, KernelTypeName(dtype)), NameOf(dtype));
}

KernelSpec& KernelSpec::SetTypes(absl::string_view name,
                                 absl::Span<const DType> dtypes) {
  return SetMember(name, ListAlias(name, Join(dtypes, ", ", KernelTypeName)),
                   Join(dtypes, ",", NameOf));
}

KernelSpec& KernelSpec::SetClass(absl::string_view name,
                                 absl::string_view type) {
  return SetMember(name, Alias(name, type), type);
}

KernelSpec& KernelSpec::SetInt(absl::string_view name, int64_t value) {
  return SetMember(
      name, absl::StrCat("static constexpr int64_t ", name, " = ", value, ";"),
      absl::StrCat(value));
}

KernelSpec& KernelSpec::SetBool(absl::string_view name, bool value) {
  const absl::string_view text = value ? "true" : "false";
  return SetMember(
      name, absl::StrCat("static constexpr bool ", name, " = ", text, ";"),
      text);
}

KernelSpec& KernelSpec::SetFact(absl::string_view name, Fact fact) {
  SetMember(name, Alias(name, FactType(fact)),
            fact == Fact() ? "" : FactSummary(fact));
  members_.back().general_declaration = Alias(name, FactType({}));
  return *this;
}

KernelSpec& KernelSpec::SetFacts(absl::string_view name,
                                 absl::Span<const Fact> facts) {
  const std::vector<Fact> none(facts.size());
  SetMember(name, ListAlias(name, Join(facts, ", ", FactType)),
            facts == none ? "" : Join(facts, ",", FactSummary));
  members_.back().general_declaration =
      ListAlias(name, Join<Fact>(none, ", ", FactType));
  return *this;
}

KernelSpec& KernelSpec::SetMember(absl::string_view name,
                                  const std::string& declaration,
                                  absl::string_view summary) {
  members_.push_back(
      {std::string(name), declaration, std::string(summary), declaration});
  return *this;
}

KernelSpec KernelSpec::General() const {
  KernelSpec general = *this;
  for (Member& member : general.members_) {
    if (member.declaration == member.general_declaration) continue;
    member.declaration = member.general_declaration;
    member.summary.clear();
  }
  return general;
}

bool KernelSpec::IsGeneral() const {
  return std::ranges::all_of(members_, [](const Member& member) {
    return member.declaration == member.general_declaration;
  });
}

std::vector<std::string> KernelSpec::Symbols() const {
  std::vector<std::string> symbols = kernels_;
  for (std::string& symbol : symbols) symbol.insert(0, "sj_");
  return symbols;
}

std::string KernelSpec::Stub() const {
  std::string stub;
  for (const std::string& header : headers_) {
    absl::StrAppend(&stub, "#include \"templates/", header, "\"\n");
  }
  stub += "namespace sj::kernel {\n";
  for (const std::string& code : definitions_)
    absl::StrAppend(&stub, code, "\n");
  stub += "struct Config {\n";
  for (const Member& member : members_) {
    absl::StrAppend(&stub, "  ", member.declaration, "\n");
  }
  stub += "};\n}\n";
  for (const std::string& kernel : kernels_) {
    absl::StrAppend(&stub, "SJ_KERNEL(", kernel, ")\n");
  }
  return stub;
}

std::string KernelSpec::ToString() const {
  std::string text = headers_.front();
  for (const Member& member : members_) {
    if (member.summary.empty()) continue;
    absl::StrAppend(&text, " ", member.name, "=", member.summary);
  }
  return text;
}

}  // namespace sj
