#include "tools/words.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "ops/core/call.h"

namespace sj {
namespace {

bool IsName(absl::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](unsigned char c) {
    return absl::ascii_isalnum(c) || c == '_';
  });
}

// Nothing if the text is neither a scalar nor None.
absl::StatusOr<std::optional<Argument>> ParseScalar(absl::string_view text) {
  if (absl::EqualsIgnoreCase(text, "true")) return true;
  if (absl::EqualsIgnoreCase(text, "false")) return false;
  if (absl::EqualsIgnoreCase(text, "none")) return None();
  if (int64_t integer = 0; absl::SimpleAtoi(text, &integer)) return integer;
  double number = 0;
  if (!absl::SimpleAtod(text, &number)) return std::nullopt;
  if (text.find_first_not_of("+-0123456789") == absl::string_view::npos) {
    return Error(kValueError, Quote(text), " overflows 64 bits");
  }
  return number;
}

absl::StatusOr<Argument> ParseNumbers(absl::string_view text) {
  std::vector<Argument> items;
  for (const absl::string_view item :
       absl::StrSplit(text, absl::ByAnyChar(",[]() "), absl::SkipEmpty())) {
    SJ_ASSIGN_OR_RETURN(const std::optional<Argument> scalar,
                        ParseScalar(item));
    if (!scalar) return Error(kValueError, Quote(item), " is not a number");
    items.push_back(*scalar);
  }
  return MakeList(items);
}

absl::StatusOr<Argument> ParseValue(const Param& param, absl::string_view text,
                                    std::vector<ParsedWords::Tensor>& tensors) {
  if (param.kind == Param::Kind::kText ||
      (param.kind == Param::Kind::kChoice &&
       !absl::EqualsIgnoreCase(text, "none"))) {
    return std::string(text);
  }
  if (param.kind == Param::Kind::kChoice) {
    if (std::ranges::count(param.choices, "none") != 0)
      return std::string("none");
    return None();
  }
  if (bool flag = false;
      param.kind == Param::Kind::kBool && absl::SimpleAtob(text, &flag)) {
    return flag;
  }
  SJ_ASSIGN_OR_RETURN(const std::optional<Argument> scalar, ParseScalar(text));
  if (scalar) return *scalar;
  if (param.kind == Param::Kind::kInts || param.kind == Param::Kind::kFloats)
    return ParseNumbers(text);
  if (param.kind == Param::Kind::kDims) {
    if (auto numbers = ParseNumbers(text); numbers.ok()) return numbers;
  }
  if (!param.TakesTensor()) return std::string(text);
  tensors.push_back({param.name, std::string(text)});
  return TensorArgument{static_cast<int>(tensors.size()) - 1};
}

}  // namespace

absl::StatusOr<ParsedWords> ParseWords(const Op& op,
                                       absl::Span<const std::string> words) {
  const auto refuse = [&op](const auto&... pieces) {
    return Error(kValueError, op.name, ": ", pieces..., "; the signature is ",
                 op.Signature());
  };
  std::vector<std::pair<const Param*, absl::string_view>> given;
  std::vector<absl::string_view> unnamed;
  for (const absl::string_view word : words) {
    const absl::string_view name = word.substr(0, word.find('='));
    if (name == word || !IsName(name)) {
      unnamed.push_back(word);
      continue;
    }
    const auto param = std::ranges::find(op.params, name, &Param::name);
    if (param == op.params.end())
      return refuse("unknown argument ", Quote(name));
    given.emplace_back(&*param, word.substr(name.size() + 1));
  }
  auto next = unnamed.begin();
  for (const Param& param : op.params) {
    const bool named = std::ranges::any_of(
        given, [&param](const auto& pair) { return pair.first == &param; });
    while (param.TakesTensor() && !named && next != unnamed.end()) {
      given.emplace_back(&param, *next++);
      if (param.kind != Param::Kind::kTensorList) break;
    }
  }
  if (next != unnamed.end()) {
    return refuse(Quote(*next),
                  " is one tensor too many (attributes are name=value)");
  }
  std::ranges::stable_sort(given, {},
                           [](const auto& pair) { return pair.first; });

  ParsedWords parsed;
  for (const auto& [param, text] : given) {
    absl::StatusOr<Argument> value = ParseValue(*param, text, parsed.tensors);
    if (!value.ok()) return refuse(param->name, ": ", value.status().message());
    parsed.arguments.push_back({param->name, *std::move(value)});
  }
  SJ_RETURN_IF_ERROR(GatherTensorList(op, parsed.arguments));
  SJ_RETURN_IF_ERROR(Call::CheckSignature(op, parsed.arguments));
  return parsed;
}

}  // namespace sj
