// The steps of dot products, in operations that every processor has. Each
// defines the result of the instructions that other files here put in its
// place.

#ifndef SHAPEJIT_TEMPLATES_CPU_ISA_PORTABLE_H_
#define SHAPEJIT_TEMPLATES_CPU_ISA_PORTABLE_H_

#include "templates/common/multiply_add.h"

namespace sj::kernel {

// `a` and `b` are vectors of words that hold two bf16 each. In each lane, a
// step adds the product of the upper halves to the sum, and then that of the
// lower.
struct DotPairs {
  template <typename Pairs, typename Sums>
  static SJ_INLINE Sums Step(Pairs a, Pairs b, Sums sums) {
    sums = MultiplyAdd(BitCast<Sums>(a & 0xffff0000),
                       BitCast<Sums>(b & 0xffff0000), sums);
    return MultiplyAdd(BitCast<Sums>(a << 16), BitCast<Sums>(b << 16), sums);
  }
};

// The same, but subnormal factors and sums become zeros.
struct PortableDotNormalPairs {
  template <typename Pairs, typename Sums>
  static SJ_INLINE Sums Step(Pairs a, Pairs b, Sums sums) {
    const auto flush = [](auto lanes) {
      const auto bits = BitCast<Pairs>(lanes);
      return BitCast<Sums>((bits & 0x7f800000) == 0 ? bits & 0x80000000 : bits);
    };
    sums =
        MultiplyAdd(flush(a & 0xffff0000), flush(b & 0xffff0000), flush(sums));
    return flush(MultiplyAdd(flush(a << 16), flush(b << 16), flush(sums)));
  }
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_ISA_PORTABLE_H_
