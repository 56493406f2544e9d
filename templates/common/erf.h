// The error function, and the GELU that is made from it. Neither has a branch,
// a table or an exponential. The coefficients minimise the greatest relative
// error of erf, to 2e-8 and 3e-17: the floats' by Lawson's algorithm, and the
// doubles' by Remez's. What is left is rounding.

#ifndef SHAPEJIT_TEMPLATES_COMMON_ERF_H_
#define SHAPEJIT_TEMPLATES_COMMON_ERF_H_

#include "templates/common/math.h"
#include "templates/common/multiply_add.h"
#include "templates/common/polynomial.h"

namespace sj::kernel {

// Within 7 units in the last place. A ratio is quicker than one polynomial,
// since its two chains of steps run side by side.
SJ_INLINE float Erf(float x) {
  // The fit ends at 3.92, where erf rounds to 1. The ratio goes on rising.
  const float t = Min(Max(x, -4.5F), 4.5F);
  const float above = Polynomial(t * t, 1.1283791, 0.19040701, 0.0527488,
                                 0.0037656412, 0.00028488343, 2.0500854e-6);
  const float below = Polynomial(t * t, 1.0, 0.50207657, 0.11410934,
                                 0.014969265, 0.0011625417, 3.8091734e-5);
  return Min(Max(t * above / below, -1.0F), 1.0F);
}

// Within 5 units in the last place.
SJ_INLINE double Erf(double x) {
  // 1 / (1 - erf(t)) grows like exp(t^2), but its eighth root, 1 + v / 8, is
  // tame enough for a polynomial.
  const double t = Min(Abs(x), 6.5);
  const double excess = Polynomial(
      t, 0.12837916709551253, 0.7161972439135409, 0.19630756274133965,
      0.02716215958865744, 0.0101676942787503, 0.00275043432371916,
      -0.00023052102700893312, 0.0001309326440942781, 5.283071225796581e-5,
      -2.6937306082737304e-5, 5.314278566454828e-6, 2.4649109342042793e-6,
      -2.2091352713495433e-6, 8.79287069554134e-7, -2.0099597444103337e-7,
      1.4764195862486642e-8, 8.018469829100295e-9, -3.753124327670333e-9,
      8.793523627271537e-10, -1.3206313098825627e-10, 1.2869133646488435e-11,
      -7.474014102665756e-13, 1.975686013360603e-14);
  double v = MultiplyAdd(t, excess, t);
  // Squares three times, with the 1 left out so that a small v loses nothing:
  // (1 + v / k)^2 = 1 + (v + v^2 / 2k) / (k / 2).
  v = MultiplyAdd(v / 16, v, v);
  v = MultiplyAdd(v / 8, v, v);
  v = MultiplyAdd(v / 4, v, v);
  return CopySign(v / (1 + v), x);
}

// Within 4 units in the last place of x.
template <typename T>
SJ_INLINE T Gelu(T x) {
  const T erf = Erf(x * static_cast<T>(0.70710678118654752));
  return x * MultiplyAdd(erf, T{0.5}, T{0.5});
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_ERF_H_
