// C's fmod, exact for all arguments, and its counterpart for integers.

#ifndef SHAPEJIT_TEMPLATES_COMMON_FMOD_H_
#define SHAPEJIT_TEMPLATES_COMMON_FMOD_H_

#include "templates/common/integer_division.h"
#include "templates/common/math.h"
#include "templates/common/numeric.h"

namespace sj::kernel {

struct Fmod {
  template <typename T>
  static SJ_INLINE T Apply(T a, T b) {
    if constexpr (kIsFloat<T>) {
      int missed = 0;
      const T quick = Try(missed, a, b);
      return missed == 0 ? quick : static_cast<T>(LongDivision(a, b));
    } else {
      return DivideIntegers(a, b).remainder;
    }
  }

  template <typename T>
  static SJ_INLINE T Try(int& missed, T a, T b) {
    if constexpr (kSame<T, float> && !kFastFma) {
      // A product of two floats is exact in a double.
      return static_cast<float>(TryFloat<double, 23>(missed, a, b));
    } else if constexpr (kIsFloat<T>) {
      return TryFloat < T, sizeof(T) == 4 ? 23 : 52 > (missed, a, b);
    } else {
      return TryDivideIntegers(missed, a, b).remainder;
    }
  }

 private:
  // While the quotient has few enough bits, its rounded value is the right
  // whole number or one too many, and either remainder is representable.
  template <typename T, int kQuotientBits>
  static SJ_INLINE T TryFloat(int& missed, T a, T b) {
    constexpr auto kLimit = static_cast<T>(int64_t{1} << kQuotientBits);
    const T x = Abs(a);
    const T y = Abs(b);
    const T quotient = Trunc(x / y);
    const T rest = !kFastFma && kQuotientBits <= 23 ? x - quotient * y
                                                    : Fma(-quotient, y, x);
    // A NaN, an infinity or a zero divisor makes `rest` a NaN.
    missed |=
        static_cast<int>(!(quotient < kLimit)) | static_cast<int>(IsNan(rest));
    return CopySign(rest < 0 ? rest + y : rest, a);
  }

  // Divides the significands, 11 bits at a time. At most 186 steps.
  static SJ_OUTLINE double LongDivision(double a, double b) {
    constexpr uint64_t kHiddenBit = uint64_t{1} << 52;
    if (!(Abs(a) < Highest<double>() && Abs(b) > 0)) {
      return BitCast<double>(uint64_t{0xfff} << 51);  // NaN.
    }
    if (Abs(a) < Abs(b)) return a;
    // A magnitude is significand * 2^(exponent - 1075).
    const auto split = [](double value, int& exponent) {
      const auto bits = BitCast<uint64_t>(Abs(value));
      exponent = Max(static_cast<int>(bits >> 52), 1);
      return bits - static_cast<uint64_t>(exponent - 1) * kHiddenBit;
    };
    int exponent = 0;
    int last_exponent = 0;
    const uint64_t divisor = split(b, last_exponent);
    uint64_t rest = split(a, exponent) % divisor;
    while (exponent > last_exponent) {
      const int shift = Min(exponent - last_exponent, 11);
      rest = (rest << shift) % divisor;
      exponent -= shift;
    }
    const auto scale = BitCast<double>(static_cast<uint64_t>(exponent) << 52);
    return CopySign(static_cast<double>(rest) * 0x1p-52 * scale, a);
  }
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_FMOD_H_
