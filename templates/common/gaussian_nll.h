#ifndef SHAPEJIT_TEMPLATES_COMMON_GAUSSIAN_NLL_H_
#define SHAPEJIT_TEMPLATES_COMMON_GAUSSIAN_NLL_H_

#include "templates/common/log.h"

namespace sj::kernel {

template <bool kFull>
struct GaussianNll {
  template <typename T>
  static SJ_INLINE T Apply(T input, T target, T var, T eps) {
    constexpr auto kHalfLog2Pi = static_cast<T>(0.91893853320467274178);
    const T clamped = Max(var, eps);
    const T error = input - target;
    const T loss =
        (NaturalLog(clamped) + error * error / clamped) * static_cast<T>(0.5);
    return kFull ? loss + kHalfLog2Pi : loss;
  }

  template <typename T>
  static SJ_INLINE T MustNotBeNegative(T /*input*/, T /*target*/, T var,
                                       T /*eps*/) {
    return var;
  }
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_GAUSSIAN_NLL_H_
