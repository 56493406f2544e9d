// Element types, their names and how they promote.

#ifndef SHAPEJIT_BASE_DTYPE_H_
#define SHAPEJIT_BASE_DTYPE_H_

#include <array>
#include <cstdint>
#include <initializer_list>
#include <string>

#include "absl/strings/string_view.h"
#include "base/status.h"

namespace sj {

inline constexpr int kMaxRank = 8;

enum class DType : uint8_t {
  kBool,
  kU8,
  kI8,
  kI16,
  kI32,
  kI64,
  kF16,
  kBF16,
  kF32,
  kF64,
};

inline constexpr std::array kDTypes = {
    DType::kBool, DType::kU8,  DType::kI8,   DType::kI16, DType::kI32,
    DType::kI64,  DType::kF16, DType::kBF16, DType::kF32, DType::kF64};

// In the order in which mixed kinds promote.
enum class DTypeKind : uint8_t { kBool, kInteger, kFloat };

constexpr DTypeKind KindOf(DType dtype) {
  if (dtype == DType::kBool) return DTypeKind::kBool;
  return dtype <= DType::kI64 ? DTypeKind::kInteger : DTypeKind::kFloat;
}

inline constexpr std::array kDTypeSizes = {1, 1, 1, 2, 4, 8, 2, 2, 4, 8};

constexpr int SizeOf(DType dtype) {
  return kDTypeSizes[static_cast<size_t>(dtype)];
}

absl::string_view NameOf(DType dtype);
absl::StatusOr<DType> ParseDType(absl::string_view name);

// The dtype of a result that combines both, as torch.promote_types gives it.
DType Promote(DType a, DType b);

class DTypeSet {
 public:
  constexpr DTypeSet() = default;
  constexpr DTypeSet(std::initializer_list<DType> dtypes) {
    for (const DType dtype : dtypes) bits_ |= Bit(dtype);
  }

  constexpr bool Contains(DType dtype) const {
    return (bits_ & Bit(dtype)) != 0;
  }
  friend constexpr DTypeSet operator|(DTypeSet a, DTypeSet b) {
    a.bits_ |= b.bits_;
    return a;
  }

  // As in "i32 i64".
  std::string ToString() const;

 private:
  static constexpr uint32_t Bit(DType dtype) {
    return 1U << static_cast<uint32_t>(dtype);
  }

  uint32_t bits_ = 0;
};

inline constexpr DTypeSet kIndexDTypes = {DType::kI32, DType::kI64};
inline constexpr DTypeSet kIntegerDTypes =
    DTypeSet{DType::kU8, DType::kI8, DType::kI16} | kIndexDTypes;
inline constexpr DTypeSet kFloatDTypes = {DType::kF16, DType::kBF16,
                                          DType::kF32, DType::kF64};
inline constexpr DTypeSet kNumberDTypes = kIntegerDTypes | kFloatDTypes;
inline constexpr DTypeSet kAllDTypes = DTypeSet{DType::kBool} | kNumberDTypes;

}  // namespace sj

#endif  // SHAPEJIT_BASE_DTYPE_H_
