// A sum of integers that never wraps, for their mean. Not every target has a
// type of this width, and a kernel cannot call a library to divide one.

#ifndef SHAPEJIT_TEMPLATES_COMMON_INT128_H_
#define SHAPEJIT_TEMPLATES_COMMON_INT128_H_

#include "templates/common/base.h"

namespace sj::kernel {

// In two's complement.
struct Int128 {
  SJ_INLINE Int128(uint64_t low_half, uint64_t high_half)
      : low(low_half), high(high_half) {}
  SJ_INLINE explicit Int128(int64_t value)
      : Int128(value, value < 0 ? ~uint64_t{0} : 0) {}

  uint64_t low;
  uint64_t high;
};

SJ_INLINE Int128 Add(Int128 a, Int128 b) {
  const uint64_t low = a.low + b.low;
  return {low, a.high + b.high + (low < a.low ? 1 : 0)};
}

// The mean of `count` values of i64 whose sum is `total`, rounded down.
SJ_INLINE int64_t DivideTotal(Int128 total, int64_t count) {
  // For a negative total, floor(total / count) is ~(~total / count).
  const uint64_t sign = 0 - (total.high >> 63);
  const auto divisor = static_cast<uint64_t>(count);
  uint64_t remainder = total.high ^ sign;
  uint64_t digits = total.low ^ sign;
  if (remainder == 0) return static_cast<int64_t>((digits / divisor) ^ sign);
  // The quotient's bits come in on the right as the dividend's go out.
  for (int bit = 0; bit < 64; ++bit) {
    remainder = remainder << 1 | digits >> 63;
    const bool fits = remainder >= divisor;
    digits = digits << 1 | (fits ? 1 : 0);
    remainder -= fits ? divisor : 0;
  }
  return static_cast<int64_t>(digits ^ sign);
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_INT128_H_
