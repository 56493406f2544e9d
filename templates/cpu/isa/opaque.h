// Keeps the optimiser from rearranging arithmetic on vectors of integers, which
// it takes to be free. It emits no instruction.

#ifndef SHAPEJIT_TEMPLATES_CPU_ISA_OPAQUE_H_
#define SHAPEJIT_TEMPLATES_CPU_ISA_OPAQUE_H_

#include "templates/cpu/lanes.h"

#if defined(__aarch64__)
#define SJ_VECTOR_REGISTER "+w"
#else
#define SJ_VECTOR_REGISTER "+v"
#endif

namespace sj::kernel {

// The same words, of which the optimiser knows nothing.
template <typename Words>
SJ_INLINE Words Opaque(Words words) {
  if constexpr (sizeof(Words) > kVectorBytes) {
    words.lo = Opaque(words.lo);
    words.hi = Opaque(words.hi);
  } else {
    asm("" : SJ_VECTOR_REGISTER(words));
  }
  return words;
}

}  // namespace sj::kernel

#undef SJ_VECTOR_REGISTER

#endif  // SHAPEJIT_TEMPLATES_CPU_ISA_OPAQUE_H_
