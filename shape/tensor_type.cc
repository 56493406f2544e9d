#include "shape/tensor_type.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace sj {

bool IsKnown(const Shape& shape) {
  return std::ranges::all_of(
      shape, [](const Dim& dim) { return dim.constant().has_value(); });
}

Dim TensorType::NominalBytes() const {
  Dim bytes = SizeOf(dtype);
  for (const Dim& dim : shape) bytes = bytes * Max(dim, 1);
  return bytes;
}

std::string TensorType::ToString(const SymbolNames& names) const {
  const auto append_dim = [&](std::string* out, const Dim& dim) {
    const Atom* symbol = dim.symbol();
    const bool named = symbol != nullptr && !symbol->name.empty();
    *out += named ? Declaration(*symbol) : dim.ToString(names);
  };
  return absl::StrCat(NameOf(dtype), "[", absl::StrJoin(shape, ",", append_dim),
                      "]");
}

std::string Declaration(const Atom& symbol) {
  std::string text = symbol.name;
  if (symbol.divisor != 1) absl::StrAppend(&text, "%", symbol.divisor);
  if (symbol.range.min != 0) absl::StrAppend(&text, ">=", symbol.range.min);
  if (symbol.range.max != kUnbounded) {
    absl::StrAppend(&text, "<=", symbol.range.max);
  }
  return text;
}

}  // namespace sj
