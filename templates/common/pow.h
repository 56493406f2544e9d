// C's pow with no branches, and its counterpart for integers.

#ifndef SHAPEJIT_TEMPLATES_COMMON_POW_H_
#define SHAPEJIT_TEMPLATES_COMMON_POW_H_

#include "templates/common/double_double.h"
#include "templates/common/exp.h"
#include "templates/common/math.h"
#include "templates/common/numeric.h"
#include "templates/common/polynomial.h"

namespace sj::kernel {

// x = 2^exponent * (1 + f), with 1 + f from sqrt(1/2) to sqrt(2). Then
// log(1 + f) = 2s + 2s^3/3 + 2s^5/5 + ..., where s = f / (2 + f).
struct PowBase {
  // `x` is 2^shift times the number, and is normal.
  SJ_INLINE PowBase(double x, int shift) {
    const auto low = BitCast<uint64_t>(0.70710678118654752);
    const uint64_t bits = BitCast<uint64_t>(x) + (BitCast<uint64_t>(1.0) - low);
    exponent = static_cast<int32_t>(bits >> 52) - 1023 - shift;
    f = BitCast<double>((bits << 12 >> 12) + low) - 1;
  }

  double exponent;
  double f;
};

// exp(y * log x) for a finite x > 0. The exponential multiplies the error of
// the logarithm by up to 745, so that is computed with more digits than x has.
SJ_INLINE float PowOfPositive(float x, float y) {
  const PowBase base(x, 0);
  const double s = base.f / (2 + base.f);
  const double series = Polynomial(s * s, 2.0, 2.0 / 3, 2.0 / 5, 2.0 / 7,
                                   2.0 / 9, 2.0 / 11, 2.0 / 13);
  const double log = MultiplyAdd(s, series, base.exponent * 0.6931471805599453);
  const ExpReduction<double> reduced(Min(Max(log * y, -128.0), 128.0));
  return static_cast<float>(reduced.ExpOfR() * reduced.Power());
}

SJ_INLINE double PowOfPositive(double x, double y) {
  using Reduction = ExpReduction<double>;
  constexpr DoubleDouble kTwoThirds = {2.0 / 3, 0x1p-53 / 3};

  const bool subnormal = x < 0x1p-1022;
  const PowBase base(subnormal ? x * 0x1p52 : x, subnormal ? 52 : 0);
  const DoubleDouble s = base.f / ExactSum(2, base.f);
  const DoubleDouble z = s * s;
  const double tail =
      z.high * Polynomial(z.high, 2.0 / 5, 2.0 / 7, 2.0 / 9, 2.0 / 11, 2.0 / 13,
                          2.0 / 15, 2.0 / 17, 2.0 / 19, 2.0 / 21, 2.0 / 23,
                          2.0 / 25);
  const DoubleDouble log =
      DoubleDouble{base.exponent * Reduction::kLog2High,
                   base.exponent * Reduction::kLog2Low} +
      s * (DoubleDouble{2} + z * (kTwoThirds + DoubleDouble{tail}));

  const DoubleDouble power = log * DoubleDouble{y};
  const double limited = Min(Max(power.high, Reduction::kLowestInHalves),
                             Reduction::kHighestInHalves);
  const Reduction reduced(limited);
  const double r = reduced.r();
  // What r lacks of power - n * log 2.
  const double lost = (limited - reduced.n() * Reduction::kLog2High - r) -
                      reduced.n() * Reduction::kLog2Low +
                      (limited == power.high ? power.low : 0);
  const DoubleDouble line = ExactSum(1, r);
  const double curve = r * r * reduced.Curvature();
  return (line.high + (curve + (line.low + lost * (line.high + curve)))) *
         reduced.FirstHalfPower() * reduced.SecondHalfPower();
}

// Within 1 unit in the last place, and exact if the result is representable.
template <typename T>
SJ_INLINE T FloatPow(T x, T y) {
  // Any larger exponent is even, and gives 0, 1 or infinity too.
  constexpr T kHuge = 0x1p70;
  const T size = Abs(x);
  const bool finite = size < Highest<T>();
  const T limited = Min(Max(y, -kHuge), kHuge);
  const T usual = PowOfPositive(size, limited);
  const T extreme = finite == (y < 0) ? Highest<T>() : T{0};
  const T magnitude = finite && size > 0 ? usual : extreme;

  const bool whole = Trunc(y) == y;
  const bool odd = whole && 2 * Trunc(y / 2) != y;
  const bool undefined = IsNan(x) || IsNan(y) || (x < 0 && finite && !whole);
  const T result = undefined ? static_cast<T>(BitCast<float>(0x7fc00000U))
                             : CopySign(magnitude, odd ? x : T{1});
  return x == 1 || y == 0 ? T{1} : result;
}

// Wraps. A negative exponent gives the whole part of the reciprocal, and 0 if x
// is 0.
template <typename T>
SJ_INLINE T IntegerPow(T x, T y) {
  if (const int64_t base = x; static_cast<int64_t>(y) < 0) {
    return base != 1 && base != -1 ? T{0} : (y & 1) != 0 ? x : T{1};
  }
  T result = 1;
  for (; y != 0; y >>= 1, x = Multiply(x, x)) {
    if ((y & 1) != 0) result = Multiply(result, x);
  }
  return result;
}

template <typename T>
SJ_INLINE T Pow(T x, T y) {
  if constexpr (kIsFloat<T>) {
    return FloatPow(x, y);
  } else {
    return IntegerPow(x, y);
  }
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_POW_H_
