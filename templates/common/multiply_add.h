// The step of every sum of products.

#ifndef SHAPEJIT_TEMPLATES_COMMON_MULTIPLY_ADD_H_
#define SHAPEJIT_TEMPLATES_COMMON_MULTIPLY_ADD_H_

#include "templates/common/math.h"
#include "templates/common/numeric.h"

namespace sj::kernel {

// a * b + c, fused where that is fast. V is a float, an unsigned integer of 32
// or 64 bits, or on a CPU a vector of those.
template <typename V>
SJ_INLINE V MultiplyAdd(V a, V b, V c) {
  if constexpr (kSame<V, uint32_t> || kSame<V, uint64_t> || !kFastFma) {
    return a * b + c;
  } else if constexpr (kIsFloat<V>) {
    return Fma(a, b, c);
  } else {
#ifdef __clang__
    if constexpr (kIsFloat<decltype(+a[0])>) {
      return __builtin_elementwise_fma(a, b, c);
    }
#endif
    return a * b + c;
  }
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_MULTIPLY_ADD_H_
