// Functors for the functions that are approximated.

#ifndef SHAPEJIT_TEMPLATES_COMMON_TRANSCENDENTAL_H_
#define SHAPEJIT_TEMPLATES_COMMON_TRANSCENDENTAL_H_

#include "templates/common/erf.h"
#include "templates/common/exp.h"
#include "templates/common/log.h"
#include "templates/common/pow.h"
#include "templates/common/sigmoid.h"

namespace sj::kernel {

struct Exponential {
  template <typename T>
  static SJ_INLINE T Apply(T x) {
    return Exp(x);
  }
};

struct Logarithm {
  template <typename T>
  static SJ_INLINE T Apply(T x) {
    return NaturalLog(x);
  }
};

struct HyperbolicTangent {
  template <typename T>
  static SJ_INLINE T Apply(T x) {
    return Tanh(x);
  }
};

struct ErrorFunction {
  template <typename T>
  static SJ_INLINE T Apply(T x) {
    return Erf(x);
  }
};

struct Sigmoid {
  template <typename T>
  static SJ_INLINE T Apply(T x) {
    return TimesSigmoid(T{1}, x);
  }
};

struct Silu {
  template <typename T>
  static SJ_INLINE T Apply(T x) {
    return TimesSigmoid(x, x);
  }
};

struct GeluByErf {
  template <typename T>
  static SJ_INLINE T Apply(T x) {
    return Gelu(x);
  }
};

struct GeluByTanh {
  template <typename T>
  static SJ_INLINE T Apply(T x) {
    return TanhGelu(x);
  }
};

struct Power {
  template <typename T>
  static SJ_INLINE T Apply(T a, T b) {
    return Pow(a, b);
  }
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_TRANSCENDENTAL_H_
