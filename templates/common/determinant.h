#ifndef SHAPEJIT_TEMPLATES_COMMON_DETERMINANT_H_
#define SHAPEJIT_TEMPLATES_COMMON_DETERMINANT_H_

#include "templates/common/log.h"
#include "templates/common/math.h"
#include "templates/common/numeric.h"

namespace sj::kernel {

// A product of pivots, as mantissa * 2^exponent, so that it neither overflows
// nor underflows and needs one logarithm in all. T is float or double. Loops
// over these functions vectorise.
template <typename T>
struct Determinant {
  // 0, an infinity, NaN, or between sqrt(1/2) and sqrt(2) in magnitude.
  T mantissa;
  int32_t exponent;

  SJ_INLINE void Multiply(T pivot) {
    // Brings the pivot so far from both ends of T that the product is normal.
    const bool small = Abs(pivot) < 1;
    const T product =
        mantissa * (pivot * static_cast<T>(small ? 0x1p64 : 0x1p-64));
    const Bits from_lowest =
        BitCast<Bits>(Abs(product)) - BitCast<Bits>(static_cast<T>(kSqrtHalf));
    const Bits excess = IsOrdinary(product) ? from_lowest >> kFractionBits : 0;
    mantissa = BitCast<T>(BitCast<Bits>(product) -
                          excess * (Bits{1} << kFractionBits));
    exponent += static_cast<int32_t>(excess) + (small ? -64 : 64);
  }

  // -1, 0, 1 or NaN.
  SJ_INLINE T Sign() const {
    if (mantissa == 0) return 0;
    return IsNan(mantissa) ? mantissa : CopySign(T{1}, mantissa);
  }

  SJ_INLINE T LogOfMagnitude() const {
    return static_cast<T>(exponent) * static_cast<T>(kLog2) +
           NaturalLog(Abs(mantissa));
  }

 private:
  using Bits = Choose<kSame<T, float>, int32_t, int64_t>;
  static constexpr int kFractionBits = kSame<T, float> ? 23 : 52;
  static constexpr double kSqrtHalf = 0.70710678118654752;
  static constexpr double kLog2 = 0.69314718055994531;

  static SJ_INLINE bool IsOrdinary(T x) {
    return x != 0 && Abs(x) < Highest<T>();
  }
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_DETERMINANT_H_
