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

// In the order in which mixed kinds promote.
enum class DTypeKind : uint8_t { kBool, kInteger, kFloat };

struct DTypeTraits {
  const char* name;
  DTypeKind kind;
  int size;    // In bytes.
  int digits;  // Binary ones, without the sign.
};

// In the order of DType.
inline constexpr auto kDTypeTraits = std::to_array<DTypeTraits>({
    {"bool", DTypeKind::kBool, 1, 1},
    {"u8", DTypeKind::kInteger, 1, 8},
    {"i8", DTypeKind::kInteger, 1, 7},
    {"i16", DTypeKind::kInteger, 2, 15},
    {"i32", DTypeKind::kInteger, 4, 31},
    {"i64", DTypeKind::kInteger, 8, 63},
    {"f16", DTypeKind::kFloat, 2, 11},
    {"bf16", DTypeKind::kFloat, 2, 8},
    {"f32", DTypeKind::kFloat, 4, 24},
    {"f64", DTypeKind::kFloat, 8, 53},
});

inline constexpr auto kDTypes = [] {
  std::array<DType, kDTypeTraits.size()> all = {};
  for (size_t i = 0; i < all.size(); ++i) all[i] = static_cast<DType>(i);
  return all;
}();

constexpr const DTypeTraits& TraitsOf(DType dtype) {
  return kDTypeTraits[static_cast<size_t>(dtype)];
}
constexpr DTypeKind KindOf(DType dtype) { return TraitsOf(dtype).kind; }
constexpr int SizeOf(DType dtype) { return TraitsOf(dtype).size; }
inline absl::string_view NameOf(DType dtype) { return TraitsOf(dtype).name; }

absl::StatusOr<DType> ParseDType(absl::string_view name);

// The dtype of a result that combines both, as torch.promote_types gives it.
DType Promote(DType a, DType b);

// Whether every value of `narrow` is exactly one of `wide`.
bool HoldsAllOf(DType wide, DType narrow);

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
