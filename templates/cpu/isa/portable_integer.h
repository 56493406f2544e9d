// The steps of integer dot products, in operations that every processor has.
// Each defines the result of the instructions that other files here put in its
// place.
//
// Factors and sums are all Lanes<uint32_t, N>, of one vector or several. Each
// word of a factor holds several numbers, and a step adds their products to the
// same word of the sums. Sums wrap, and never saturate.

#ifndef SHAPEJIT_TEMPLATES_CPU_ISA_PORTABLE_INTEGER_H_
#define SHAPEJIT_TEMPLATES_CPU_ISA_PORTABLE_INTEGER_H_

#include "templates/cpu/lanes.h"

namespace sj::kernel {

// The same bits, as elements of type T.
template <typename T, typename Vector>
SJ_INLINE auto AsLanesOf(Vector vector) {
  return BitCast<Lanes<T, sizeof(Vector) / sizeof(T)>>(vector);
}

// Gives `step` its arguments in pieces of at most kBytes.
template <int kBytes, typename Words, typename Step>
SJ_INLINE Words StepInPieces(Words a, Words b, Words sums, Step step) {
  if constexpr (sizeof(Words) <= kBytes) {
    return step(a, b, sums);
  } else {
    sums.lo = StepInPieces<kBytes>(a.lo, b.lo, sums.lo, step);
    sums.hi = StepInPieces<kBytes>(a.hi, b.hi, sums.hi, step);
    return sums;
  }
}

// Each word of `a` and of `b` holds two i16.
struct PortableDotShorts {
  template <typename Words>
  static SJ_INLINE Words Step(Words a, Words b, Words sums) {
    const auto upper = [](Words words) {
      return BitCast<Words>(AsLanesOf<int32_t>(words) >> 16);
    };
    return sums + upper(a << 16) * upper(b << 16) + upper(a) * upper(b);
  }
};

// Each word of `a` holds four u8, and each of `b` four i8.
template <typename DotShorts>
struct DotBytesAsShorts {
  template <typename Words>
  static SJ_INLINE Words Step(Words a, Words b, Words sums) {
    const auto upper = [](auto shorts) { return BitCast<Words>(shorts >> 8); };
    sums = DotShorts::Step(
        a & 0x00ff00ff, upper(AsLanesOf<int16_t>(AsLanesOf<uint16_t>(b) << 8)),
        sums);
    return DotShorts::Step(upper(AsLanesOf<uint16_t>(a)),
                           upper(AsLanesOf<int16_t>(b)), sums);
  }
};

// The same where no byte of `a` is over 15, which lets some processors keep
// narrower sums. Those start as zeros and take at most 8 steps, after which
// Total gives the words that they stand for.
template <typename DotBytes>
struct DotNibblesAsBytes : DotBytes {
  template <typename Words>
  static SJ_INLINE Words Total(Words sums) {
    return sums;
  }
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_ISA_PORTABLE_INTEGER_H_
