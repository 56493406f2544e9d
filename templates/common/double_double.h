// Arithmetic with some 100 bits, on finite numbers far from overflow.

#ifndef SHAPEJIT_TEMPLATES_COMMON_DOUBLE_DOUBLE_H_
#define SHAPEJIT_TEMPLATES_COMMON_DOUBLE_DOUBLE_H_

#include "templates/common/math.h"

namespace sj::kernel {

// Stands for high + low, where low is no more than a rounding error of high.
struct DoubleDouble {
  double high;
  double low = 0;
};

// `larger` is zero, or has an exponent no less than that of `smaller`.
SJ_INLINE DoubleDouble ExactSum(double larger, double smaller) {
  const double sum = larger + smaller;
  return {sum, smaller - (sum - larger)};
}

SJ_INLINE DoubleDouble ExactProduct(double a, double b) {
  const double product = a * b;
  if constexpr (kFastFma) {
    return {product, Fma(a, b, -product)};
  } else {
    // Dekker's method: products of 26-bit halves are exact.
    const auto split = [](double x) {
      const double spread = x * (0x1p27 + 1);
      const double high = spread - (spread - x);
      return DoubleDouble{high, x - high};
    };
    const DoubleDouble x = split(a);
    const DoubleDouble y = split(b);
    return {product, x.high * y.high - product + x.high * y.low +
                         x.low * y.high + x.low * y.low};
  }
}

// The operands are ordered as for ExactSum.
SJ_INLINE DoubleDouble operator+(DoubleDouble larger, DoubleDouble smaller) {
  const DoubleDouble sum = ExactSum(larger.high, smaller.high);
  return ExactSum(sum.high, sum.low + (larger.low + smaller.low));
}

SJ_INLINE DoubleDouble operator*(DoubleDouble a, DoubleDouble b) {
  const DoubleDouble product = ExactProduct(a.high, b.high);
  return {product.high, product.low + (a.high * b.low + a.low * b.high)};
}

SJ_INLINE DoubleDouble operator/(double a, DoubleDouble b) {
  const double quotient = a / b.high;
  const DoubleDouble back = b * DoubleDouble{quotient};
  return {quotient, (a - back.high - back.low) / b.high};
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_DOUBLE_DOUBLE_H_
