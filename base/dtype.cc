#include "base/dtype.h"

#include <algorithm>

#include "base/text.h"

namespace sj {

absl::string_view NameOf(DType dtype) {
  constexpr std::array kNames = {"bool", "u8",  "i8",   "i16", "i32",
                                 "i64",  "f16", "bf16", "f32", "f64"};
  return kNames[static_cast<size_t>(dtype)];
}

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

std::string DTypeSet::ToString() const {
  std::string text;
  for (const DType dtype : kDTypes) {
    if (!Contains(dtype)) continue;
    absl::StrAppend(&text, text.empty() ? "" : " ", NameOf(dtype));
  }
  return text;
}

}  // namespace sj
