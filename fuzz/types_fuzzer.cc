// The input is lines that share their symbols, as a program's texts do: each is
// tried as a type, and as a list of dims.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "fuzz/require.h"
#include "shape/parser.h"

namespace sj {
namespace {

// Multiplied out, or with numbers for its names, a text may pass a limit.
bool PassesLimit(const absl::Status& status) {
  const auto says = [&](const char* words) {
    return absl::StrContains(status.message(), words);
  };
  return says("too complex") || says("longer than") || says("overflows");
}

// A small size for each symbol, within its bounds.
Bindings ChooseSizes(const SymbolTable& symbols, size_t seed) {
  Bindings sizes;
  for (const auto& [name, dim] : symbols) {
    const Atom& symbol = *dim.symbol();
    const int64_t most = symbol.range.max / symbol.divisor;
    const int64_t least = symbol.range.min / symbol.divisor +
                          (symbol.range.min % symbol.divisor != 0 ? 1 : 0);
    seed = seed * 5 + 3;
    const int64_t extra = std::min<int64_t>(seed % 13, most - least);
    sizes[symbol.id] = (least + extra) * symbol.divisor;
  }
  return sizes;
}

std::string WithNumbers(absl::string_view text, const SymbolTable& symbols,
                        const Bindings& sizes) {
  const auto in_word = [](char c) {
    return absl::ascii_isalnum(c) || c == '_' || c == '.';
  };
  std::string result;
  while (!text.empty()) {
    const size_t length = std::max<size_t>(
        std::ranges::find_if_not(text, in_word) - text.begin(), 1);
    const std::string word(text.substr(0, length));
    text.remove_prefix(length);
    const auto found = symbols.find(word);
    const bool is_call =
        absl::StartsWith(absl::StripLeadingAsciiWhitespace(text), "(");
    result += found == symbols.end() || is_call
                  ? word
                  : absl::StrCat(sizes.at(found->second.symbol()->id));
  }
  return result;
}

// With sizes for its symbols, the text and the dims that it gave are the same
// numbers, and those are within the bounds that the dims claim.
void CheckValues(absl::string_view text, const Shape& dims,
                 const SymbolTable& symbols) {
  const Bindings sizes = ChooseSizes(symbols, text.size());
  const std::string arithmetic = WithNumbers(text, symbols, sizes);
  const absl::StatusOr<Shape> wanted = ParseDims(arithmetic, {});
  if (PassesLimit(wanted.status())) return;
  Require(wanted.ok() && wanted->size() == dims.size(), wanted.status());
  for (size_t i = 0; i < dims.size(); ++i) {
    const Dim bound = dims[i].Bind(sizes);
    if (bound.overflowed()) continue;
    const std::optional<int64_t> value = bound.constant();
    Require(value == (*wanted)[i].constant(), dims[i].ToString(), " gives ",
            bound.ToString(), " for ", arithmetic);
    const int64_t divisor = dims[i].divisor();
    Require(dims[i].range().Contains(*value) &&
                (divisor == 0 ? *value : *value % divisor) == 0,
            dims[i].ToString(), " claims not to be ", *value);
  }
}

void TryAsDims(absl::string_view text, const SymbolTable& symbols) {
  const absl::StatusOr<Shape> dims = ParseDims(text, symbols);
  if (!dims.ok()) return;
  CheckValues(text, *dims, symbols);
  for (const Dim& dim : *dims) {
    const std::string printed = dim.ToString();
    const absl::StatusOr<Shape> again = ParseDims(printed, symbols);
    if (PassesLimit(again.status())) continue;
    Require(again.ok(), again.status());
    CheckValues(printed, {dim}, symbols);
  }
}

void TryAsType(absl::string_view text, SymbolTable& symbols) {
  const size_t known = symbols.size();
  const absl::StatusOr<TensorType> type = ParseTensorType(text, symbols);
  if (!type.ok()) {
    Require(symbols.size() == known, "a refused type declared a symbol");
    return;
  }
  const std::string printed = type->ToString();
  const absl::StatusOr<TensorType> again = ParseTensorType(printed, symbols);
  if (PassesLimit(again.status())) return;
  Require(again.ok(), again.status());
  Require(again->dtype == type->dtype && again->rank() == type->rank(),
          printed);
  // Equal dims may differ in form, so it is their values that are compared.
  const Bindings sizes = ChooseSizes(symbols, text.size());
  for (int d = 0; d < type->rank(); ++d) {
    const Dim before = type->shape[d].Bind(sizes);
    const Dim after = again->shape[d].Bind(sizes);
    Require(before.overflowed() || after.overflowed() ||
                before.constant() == after.constant(),
            printed, " reads back as ", again->ToString());
  }
}

}  // namespace
}  // namespace sj

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const absl::string_view input(reinterpret_cast<const char*>(data), size);
  sj::SymbolTable symbols;
  for (const absl::string_view line : absl::StrSplit(input, '\n')) {
    sj::TryAsType(line, symbols);
    sj::TryAsDims(line, symbols);
  }
  return 0;
}
