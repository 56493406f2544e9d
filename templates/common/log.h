#ifndef SHAPEJIT_TEMPLATES_COMMON_LOG_H_
#define SHAPEJIT_TEMPLATES_COMMON_LOG_H_

#include "templates/common/numeric.h"

namespace sj::kernel {

// The natural logarithm of a float or a double, within 2 units in the last
// place. It has no branches and no tables, so loops that call it vectorise, and
// it gives the same bits on every device.
template <typename T>
SJ_INLINE T NaturalLog(T x) {
  using Bits = Unsigned<sizeof(T)>;
  constexpr bool kSingle = sizeof(T) == 4;
  constexpr int kFractionBits = kSingle ? 23 : 52;
  constexpr int kBias = kSingle ? 127 : 1023;
  constexpr Bits kHiddenBit = Bits{1} << kFractionBits;

  // x = 2^exponent * (1 + f), with 1 + f from sqrt(1/2) to sqrt(2).
  const bool subnormal = x < BitCast<T>(kHiddenBit);
  const auto low = BitCast<Bits>(static_cast<T>(0.70710678118654752));
  const Bits shifted =
      BitCast<Bits>(subnormal ? x * static_cast<T>(kHiddenBit) : x) +
      (BitCast<Bits>(T{1}) - low);
  const auto exponent =
      static_cast<T>(static_cast<int32_t>(shifted >> kFractionBits) -
                     (subnormal ? kBias + kFractionBits : kBias));
  const T f = BitCast<T>((shifted & (kHiddenBit - 1)) + low) - 1;

  // log(1 + f) = 2s + 2s^3/3 + 2s^5/5 + ..., in which 2s = f - s*f.
  const T s = f / (2 + f);
  T series = 0;
#pragma unroll
  for (int power = kSingle ? 9 : 21; power > 1; power -= 2) {
    series = (series + static_cast<T>(2.0 / power)) * (s * s);
  }
  // The first part of log 2 has so few bits that its product is exact.
  constexpr auto kLog2High = static_cast<T>(0.693359375);
  constexpr auto kLog2Low = static_cast<T>(-2.1219444005469058277e-4);
  const T result =
      exponent * kLog2High + (f - (s * (f - series) - exponent * kLog2Low));

  const T special = x == 0 ? Lowest<T>() : Max(x, T{0}) * Highest<T>();
  return x > 0 && x < Highest<T>() ? result : special;
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_LOG_H_
