// The steps of portable_integer.h that Arm's dot product extension serves. Its
// instruction takes two signed factors.

#ifndef SHAPEJIT_TEMPLATES_CPU_ISA_ARM_DOTPROD_H_
#define SHAPEJIT_TEMPLATES_CPU_ISA_ARM_DOTPROD_H_

#include "templates/cpu/isa/portable_integer.h"

#ifdef __ARM_FEATURE_DOTPROD
namespace sj::kernel::arm {

struct DotSignedBytes {
  template <typename Words>
  static SJ_INLINE Words Step(Words a, Words b, Words sums) {
    return StepInPieces<16>(a, b, sums, [](auto x, auto y, auto z) {
      asm("sdot %0.4s, %1.16b, %2.16b" : "+w"(z) : "w"(x), "w"(y));
      return z;
    });
  }
};

struct DotBytes {
  // Read as signed, a top bit stands for the negative of what it should.
  template <typename Words>
  static SJ_INLINE Words Step(Words a, Words b, Words sums) {
    return DotSignedBytes::Step(a & 0x7f7f7f7f, b, sums) -
           DotSignedBytes::Step(a & 0x80808080, b, Words());
  }
};

}  // namespace sj::kernel::arm
#endif

#endif  // SHAPEJIT_TEMPLATES_CPU_ISA_ARM_DOTPROD_H_
