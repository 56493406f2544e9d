#include "base/dtype.h"

#include <algorithm>

#include "base/text.h"

namespace sj {

absl::StatusOr<DType> ParseDType(absl::string_view name) {
  for (const DType dtype : kDTypes) {
    if (NameOf(dtype) == name) return dtype;
  }
  return Error(kTypeError, "unknown dtype ", Quote(name), "; the dtypes are ",
               kAllDTypes.ToString());
}

DType Promote(DType a, DType b) {
  const auto [low, high] = std::minmax(a, b);
  // In these two pairs neither member holds all the other's values.
  if (low == DType::kU8 && high == DType::kI8) return DType::kI16;
  if (low == DType::kF16 && high == DType::kBF16) return DType::kF32;
  return high;
}

bool HoldsAllOf(DType wide, DType narrow) {
  return Promote(wide, narrow) == wide &&
         TraitsOf(wide).digits >= TraitsOf(narrow).digits;
}

std::string DTypeSet::ToString() const {
  std::string text;
  for (const DType dtype : kDTypes) {
    if (!Contains(dtype)) continue;
    absl::StrAppend(&text, text.empty() ? "" : " ", NameOf(dtype));
  }
  return text;
}

}  // namespace sj
