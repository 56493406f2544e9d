#ifndef SHAPEJIT_TEMPLATES_COMMON_GAUSSIAN_NLL_H_
#define SHAPEJIT_TEMPLATES_COMMON_GAUSSIAN_NLL_H_

#include "templates/common/log.h"

namespace sj::kernel {

template <bool kFull>
struct GaussianNll {
  static constexpr double kLogWeight = 0.5;

  // The loss is rest + kLogWeight * log(factor).
  template <typename T>
  struct Terms {
    T rest;
    T factor;
  };

  template <typename T>
  static SJ_INLINE T Apply(T input, T target, T var, T eps) {
    const T clamped = Max(var, eps);
    const T error = input - target;
    const T loss =
        (NaturalLog(clamped) + error * error / clamped) * static_cast<T>(0.5);
    return kFull ? loss + static_cast<T>(kHalfLog2Pi) : loss;
  }

  template <typename T>
  static SJ_INLINE Terms<T> Split(T input, T target, T var, T eps) {
    const T clamped = Max(var, eps);
    const T error = input - target;
    const T rest = error * error / clamped * static_cast<T>(0.5);
    return {kFull ? rest + static_cast<T>(kHalfLog2Pi) : rest, clamped};
  }

  template <typename T>
  static SJ_INLINE T MustNotBeNegative(T /*input*/, T /*target*/, T var,
                                       T /*eps*/) {
    return var;
  }

 private:
  static constexpr double kHalfLog2Pi = 0.91893853320467274178;
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_GAUSSIAN_NLL_H_
