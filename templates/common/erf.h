// The error function, and the GELU that is made from it. Neither has a branch,
// a table or an exponential.

#ifndef SHAPEJIT_TEMPLATES_COMMON_ERF_H_
#define SHAPEJIT_TEMPLATES_COMMON_ERF_H_

#include "templates/common/math.h"
#include "templates/common/multiply_add.h"
#include "templates/common/polynomial.h"

namespace sj::kernel {

// The y for which erf(x) = y / (1 + y), where x >= 0. Once erf(x) has rounded
// to 1, y is not accurate but goes on growing, up to infinity.
//
// 1 + y grows like exp(x^2), but its eighth root, 1 + v / 8, is tame enough for
// a polynomial. The coefficients minimise the greatest relative error of
// erf(x), to 2e-8 and 3e-17, and come from Remez's algorithm.
template <typename T>
SJ_INLINE T ErfOdds(T x) {
  T excess;
  if constexpr (kSame<T, float>) {
    excess = Polynomial(x, 0.12837918, 0.7161953, 0.19633758, 0.026992206,
                        0.010625004, 0.0021031264, 0.0002530802, -2.6093756e-5,
                        3.734902e-5);
  } else {
    excess = Polynomial(
        x, 0.12837916709551253, 0.7161972439135409, 0.19630756274133965,
        0.02716215958865744, 0.0101676942787503, 0.00275043432371916,
        -0.00023052102700893312, 0.0001309326440942781, 5.283071225796581e-5,
        -2.6937306082737304e-5, 5.314278566454828e-6, 2.4649109342042793e-6,
        -2.2091352713495433e-6, 8.79287069554134e-7, -2.0099597444103337e-7,
        1.4764195862486642e-8, 8.018469829100295e-9, -3.753124327670333e-9,
        8.793523627271537e-10, -1.3206313098825627e-10, 1.2869133646488435e-11,
        -7.474014102665756e-13, 1.975686013360603e-14);
  }
  T v = MultiplyAdd(x, excess, x);
  // Squares three times, with the 1 left out so that a small v loses nothing:
  // (1 + v / k)^2 = 1 + (v + v^2 / 2k) / (k / 2).
  v = MultiplyAdd(v * T{0.0625}, v, v);
  v = MultiplyAdd(v * T{0.125}, v, v);
  return MultiplyAdd(v * T{0.25}, v, v);
}

// Within 5 units in the last place.
template <typename T>
SJ_INLINE T Erf(T x) {
  const T odds = ErfOdds(Min(Abs(x), T{6.5}));
  return CopySign(odds / (1 + odds), x);
}

// x * (1 + erf(x / sqrt 2)) / 2, within 2 units in the last place of x.
template <typename T>
SJ_INLINE T Gelu(T x) {
  // This is max(x, 0) - |x| * (1 - erf(|x| / sqrt 2)) / 2, in which nothing
  // cancels. The limit keeps the second term finite when x is infinity.
  const T size = Abs(Min(x, T{16}));
  const T odds = ErfOdds(size * static_cast<T>(0.70710678118654752));
  return Max(x, -T{0}) - size / MultiplyAdd(odds, T{2}, T{2});
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_ERF_H_
