// The S-shaped functions that are made from an exponential, with no branches.

#ifndef SHAPEJIT_TEMPLATES_COMMON_SIGMOID_H_
#define SHAPEJIT_TEMPLATES_COMMON_SIGMOID_H_

#include "templates/common/exp.h"
#include "templates/common/math.h"
#include "templates/common/multiply_add.h"
#include "templates/common/polynomial.h"

namespace sj::kernel {

// factor / (1 + exp(-x)), within 4 units in the last place.
template <typename T>
SJ_INLINE T TimesSigmoid(T factor, T x) {
  const ExpReduction<T> reduced(Max(-Abs(x), ExpReduction<T>::kLowestInHalves));
  // exp(-|x|) is first * second. It may be subnormal when the result is not.
  const T first = reduced.ExpOfR() * reduced.FirstHalfPower();
  const T second = reduced.SecondHalfPower();
  const T scaled = factor * first * second;
  return (x < 0 ? scaled : factor) / MultiplyAdd(first, second, T{1});
}

// Within 3 units in the last place.
template <typename T>
SJ_INLINE T Tanh(T x) {
  // tanh(x) = y / (y + 2), where y = exp(2x) - 1. Long before 20, it is 1.
  const ExpReduction<T> reduced(2 * Min(Abs(x), T{20}));
  const T r = reduced.r();
  const T y = MultiplyAdd(MultiplyAdd(reduced.Curvature() * r, r, r),
                          reduced.Power(), reduced.Power() - 1);
  return CopySign(y / (y + 2), x);
}

// x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))) / 2, within 2 units in
// the last place of x.
template <typename T>
SJ_INLINE T TanhGelu(T x) {
  constexpr double kScale = 2 * 0.79788456080286536;
  return TimesSigmoid(x, x * Polynomial(x * x, kScale, kScale * 0.044715));
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_SIGMOID_H_
