#ifndef SHAPEJIT_TEMPLATES_COMMON_POLYNOMIAL_H_
#define SHAPEJIT_TEMPLATES_COMMON_POLYNOMIAL_H_

#include "templates/common/multiply_add.h"

namespace sj::kernel {

// first + rest[0] * x + rest[1] * x^2 + ..., by Horner's rule.
template <typename T, typename... Rest>
SJ_INLINE T Polynomial([[maybe_unused]] T x, double first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return static_cast<T>(first);
  } else {
    return MultiplyAdd(Polynomial(x, rest...), x, static_cast<T>(first));
  }
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_POLYNOMIAL_H_
