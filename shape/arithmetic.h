// Overflow-checked arithmetic on sizes, for values and for ranges of them.

#ifndef SHAPEJIT_SHAPE_ARITHMETIC_H_
#define SHAPEJIT_SHAPE_ARITHMETIC_H_

#include <algorithm>
#include <cstdint>
#include <limits>

namespace sj {

// The result of size arithmetic that overflowed. Like a NaN, it spreads to all
// that is computed from it, and satisfies no comparison.
inline constexpr int64_t kOverflow = std::numeric_limits<int64_t>::min();

inline constexpr int64_t kUnbounded = std::numeric_limits<int64_t>::max();

constexpr bool Overflowed(int64_t a, int64_t b) {
  return a == kOverflow || b == kOverflow;
}

constexpr int64_t CheckedAdd(int64_t a, int64_t b) {
  int64_t sum = 0;
  return Overflowed(a, b) || __builtin_add_overflow(a, b, &sum) ? kOverflow
                                                                : sum;
}

constexpr int64_t CheckedMul(int64_t a, int64_t b) {
  int64_t product = 0;
  return Overflowed(a, b) || __builtin_mul_overflow(a, b, &product) ? kOverflow
                                                                    : product;
}

// `divisor` is positive.
constexpr int64_t CheckedFloorDiv(int64_t a, int64_t divisor) {
  if (a == kOverflow) return kOverflow;
  return a / divisor - (a % divisor < 0 ? 1 : 0);
}

// floor(a * factor), with the product taken in double.
constexpr int64_t CheckedScale(int64_t a, double factor) {
  const double product = static_cast<double>(a) * factor;
  if (a == kOverflow || product <= -0x1p63 || product >= 0x1p63) {
    return kOverflow;
  }
  const auto truncated = static_cast<int64_t>(product);
  return truncated - (static_cast<double>(truncated) > product ? 1 : 0);
}

constexpr int64_t CheckedMax(int64_t a, int64_t b) {
  return Overflowed(a, b) ? kOverflow : std::max(a, b);
}

// The size that two compatible sizes broadcast to: the larger, but 0 beats 1.
constexpr int64_t CheckedBroadcast(int64_t a, int64_t b) {
  if (Overflowed(a, b)) return kOverflow;
  return a == 0 || b == 0 ? 0 : std::max(a, b);
}

// Inclusive bounds. A `max` of kUnbounded or a `min` of -kUnbounded is no
// bound.
struct Range {
  int64_t min = 0;
  int64_t max = kUnbounded;

  constexpr bool Contains(int64_t value) const {
    return min <= value && value <= max;
  }

  friend constexpr Range operator+(Range a, Range b) {
    const bool no_min = a.min == -kUnbounded || b.min == -kUnbounded;
    const bool no_max = a.max == kUnbounded || b.max == kUnbounded;
    return {no_min ? -kUnbounded : SaturatingAdd(a.min, b.min),
            no_max ? kUnbounded : SaturatingAdd(a.max, b.max)};
  }

  friend constexpr Range operator*(Range a, Range b) {
    const auto [least, most] =
        std::minmax({SaturatingMul(a.min, b.min), SaturatingMul(a.min, b.max),
                     SaturatingMul(a.max, b.min), SaturatingMul(a.max, b.max)});
    return {least, most};
  }

 private:
  static constexpr int64_t SaturatingAdd(int64_t a, int64_t b) {
    const int64_t sum = CheckedAdd(a, b);
    if (sum != kOverflow) return sum;
    return a < 0 ? -kUnbounded : kUnbounded;
  }

  static constexpr int64_t SaturatingMul(int64_t a, int64_t b) {
    const int64_t product = CheckedMul(a, b);
    if (product != kOverflow) return product;
    return (a < 0) != (b < 0) ? -kUnbounded : kUnbounded;
  }
};

}  // namespace sj

#endif  // SHAPEJIT_SHAPE_ARITHMETIC_H_
