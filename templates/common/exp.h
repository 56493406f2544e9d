// The exponential of a float or a double. Nothing here has a branch or a table,
// so loops that call it vectorise.

#ifndef SHAPEJIT_TEMPLATES_COMMON_EXP_H_
#define SHAPEJIT_TEMPLATES_COMMON_EXP_H_

#include "templates/common/multiply_add.h"
#include "templates/common/numeric.h"
#include "templates/common/polynomial.h"

namespace sj::kernel {

// x = n * log 2 + r, with a whole n and |r| <= log(2) / 2, so that
// exp(x) = 2^n * exp(r).
template <typename T>
class ExpReduction {
  static constexpr bool kSingle = sizeof(T) == 4;
  static constexpr int kFractionBits = kSingle ? 23 : 52;
  static constexpr int kBias = kSingle ? 127 : 1023;
  using Bits = Unsigned<sizeof(T)>;

 public:
  // The first part of log 2 has so few bits that its product with n is exact.
  static constexpr T kLog2High = kSingle ? 0x1.62ep-1 : 0x1.62e42fefap-1;
  static constexpr T kLog2Low =
      kSingle ? 3.1946184945309415e-5 : 1.6465949582897082e-12;

  // The least x for Power and for the half powers, at which they are zero.
  static constexpr T kLowest = kSingle ? -88 : -709;
  static constexpr T kLowestInHalves = 2 * kLowest;
  // The greatest x for the half powers, at which exp(x) has overflowed.
  static constexpr T kHighestInHalves = kSingle ? 89 : 710;

  SJ_INLINE explicit ExpReduction(T x) {
    // The last place of this is 1, so adding it rounds to a whole number, which
    // it leaves in the low bits.
    constexpr T kRounder = (kSingle ? 0x1.8p23 : 0x1.8p52) + 2 * kBias;
    const T sum = MultiplyAdd(x, static_cast<T>(1.4426950408889634), kRounder);
    n_ = sum - kRounder;
    twice_biased_ = BitCast<Bits>(sum);
    r_ = MultiplyAdd(n_, -kLog2Low, MultiplyAdd(n_, -kLog2High, x));
  }

  SJ_INLINE T n() const { return n_; }
  SJ_INLINE T r() const { return r_; }

  // (exp(r) - 1 - r) / r^2. The coefficients minimise the greatest relative
  // error of exp(r), to 3e-9 and 4e-18, and come from Remez's algorithm.
  SJ_INLINE T Curvature() const {
    if constexpr (kSingle) {
      return Polynomial(r_, 0.49999994, 0.1666652, 0.04166839, 0.008368783,
                        0.0013814747);
    } else {
      return Polynomial(r_, 0.5000000000000011, 0.1666666666666641,
                        0.04166666666652915, 0.008333333333495008,
                        0.0013888888943934014, 0.00019841269506276597,
                        2.4801492749338303e-5, 2.755758584390798e-6,
                        2.763038405411364e-7, 2.500048435593875e-8);
    }
  }

  SJ_INLINE T ExpOfR() const {
    return MultiplyAdd(MultiplyAdd(Curvature(), r_, T{1}), r_, T{1});
  }

  // 2^n, unless that overflows.
  SJ_INLINE T Power() const { return WithExponent(twice_biased_ - kBias); }

  // Two factors of 2^n, which exist even where it is too large or too small.
  SJ_INLINE T FirstHalfPower() const {
    return WithExponent(twice_biased_ >> 1);
  }
  SJ_INLINE T SecondHalfPower() const {
    return WithExponent(twice_biased_ - (twice_biased_ >> 1));
  }

 private:
  static SJ_INLINE T WithExponent(Bits biased) {
    return BitCast<T>(biased << kFractionBits);
  }

  T n_;
  T r_;
  Bits twice_biased_;  // n + 2 * kBias, in the low bits.
};

// Within 1.5 units in the last place. Some processors are slow with subnormal
// numbers, and none arises here unless the argument or the result is one.
template <typename T>
SJ_INLINE T Exp(T x) {
  using Reduction = ExpReduction<T>;
  const Reduction reduced(
      Min(Max(x, Reduction::kLowestInHalves), Reduction::kHighestInHalves));
  return reduced.ExpOfR() * reduced.FirstHalfPower() *
         reduced.SecondHalfPower();
}

// A cheaper Exp for x <= 0 or NaN. A result that is subnormal may come out as
// 0.
template <typename T>
SJ_INLINE T ExpOfNonPositive(T x) {
  const ExpReduction<T> reduced(Max(x, ExpReduction<T>::kLowest));
  return reduced.ExpOfR() * reduced.Power();
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_EXP_H_
