// What sum, mean and max compute, for every device; row_normalizers.h has the
// other methods. A method's Finish makes an element of the result from a Total
// and the method's parameters.

#ifndef SHAPEJIT_TEMPLATES_COMMON_ROW_METHODS_H_
#define SHAPEJIT_TEMPLATES_COMMON_ROW_METHODS_H_

#include "templates/common/math.h"
#include "templates/common/reductions.h"
#include "templates/common/row_args.h"

namespace sj::kernel {

struct RowSum {
  using Reduce = Sum;
  // A sum starts from -0, but that of nothing is +0.
  template <typename T>
  static SJ_INLINE T Finish(T total) {
    return Add(total, T{0});
  }
};

// Each launch divides its sums by RowArgs::divisor, so that partial results are
// no larger than elements. A sum that is not finite is taken again, of terms
// times kShrink.
struct RowMean : RowSum {
  // No tile's row is so long that its sum can then overflow.
  static constexpr float kShrink = 0x1p-13F;

  template <typename T>
  static SJ_INLINE bool IsFinite(T total) {
    return Abs(total) < Highest<T>();
  }
};

struct RowMax {
  using Reduce = Maximum;
  template <typename T>
  static SJ_INLINE T Finish(T total) {
    return total;
  }
};

// A Total as the epilogue takes it.
template <typename C, typename T, typename... Parameters>
SJ_INLINE typename C::Value FinishTotal(T total, Parameters... parameters) {
  return Convert<typename C::Value>(
      C::Method::Finish(total, Convert<T>(parameters)...));
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_ROW_METHODS_H_
