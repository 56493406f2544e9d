// The steps of portable.h that AVX512-BF16 has an instruction for.

#ifndef SHAPEJIT_TEMPLATES_CPU_ISA_AVX512_BF16_H_
#define SHAPEJIT_TEMPLATES_CPU_ISA_AVX512_BF16_H_

#include "templates/cpu/lanes.h"

#ifdef __AVX512BF16__
namespace sj::kernel {

struct Avx512DotNormalPairs {
  // For a row of two vectors.
  static SJ_INLINE Lanes<float, 32> Step(Lanes<uint32_t, 32> a,
                                         Lanes<uint32_t, 32> b,
                                         Lanes<float, 32> sums) {
    sums.lo = OneVector(a.lo, b.lo, sums.lo);
    sums.hi = OneVector(a.hi, b.hi, sums.hi);
    return sums;
  }

 private:
  static SJ_INLINE Lanes<float, 16> OneVector(Lanes<uint32_t, 16> a,
                                              Lanes<uint32_t, 16> b,
                                              Lanes<float, 16> sums) {
    using Numbers = __bf16 __attribute__((vector_size(64)));
    return __builtin_ia32_dpbf16ps_512(sums, BitCast<Numbers>(a),
                                       BitCast<Numbers>(b));
  }
};

}  // namespace sj::kernel
#endif

#endif  // SHAPEJIT_TEMPLATES_CPU_ISA_AVX512_BF16_H_
