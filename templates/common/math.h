// Floating-point primitives that every target has, under one set of names.

#ifndef SHAPEJIT_TEMPLATES_COMMON_MATH_H_
#define SHAPEJIT_TEMPLATES_COMMON_MATH_H_

#include "templates/common/base.h"

#ifdef __CUDACC_RTC__
#define SJ_BUILTIN(name) ::name
#else
#define SJ_BUILTIN(name) __builtin_##name
#endif

namespace sj::kernel {

// Whether Fma is one instruction. It is exact either way.
#if defined(__x86_64__) && !defined(__FMA__) && !defined(__HIP__) && \
    !defined(__CUDACC_RTC__)
constexpr bool kFastFma = false;
#else
constexpr bool kFastFma = true;
#endif

SJ_INLINE float Abs(float x) { return SJ_BUILTIN(fabsf)(x); }
SJ_INLINE double Abs(double x) { return SJ_BUILTIN(fabs)(x); }

SJ_INLINE float Trunc(float x) { return SJ_BUILTIN(truncf)(x); }
SJ_INLINE double Trunc(double x) { return SJ_BUILTIN(trunc)(x); }

template <typename T>
SJ_INLINE T Floor(T x) {
  return Trunc(x) > x ? Trunc(x) - 1 : Trunc(x);
}

SJ_INLINE float Sqrt(float x) { return SJ_BUILTIN(sqrtf)(x); }
SJ_INLINE double Sqrt(double x) { return SJ_BUILTIN(sqrt)(x); }

SJ_INLINE float CopySign(float magnitude, float sign) {
  return SJ_BUILTIN(copysignf)(magnitude, sign);
}
SJ_INLINE double CopySign(double magnitude, double sign) {
  return SJ_BUILTIN(copysign)(magnitude, sign);
}

SJ_INLINE float Fma(float a, float b, float c) {
  return SJ_BUILTIN(fmaf)(a, b, c);
}
SJ_INLINE double Fma(double a, double b, double c) {
  return SJ_BUILTIN(fma)(a, b, c);
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_MATH_H_
