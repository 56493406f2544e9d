// The steps of portable_integer.h that x86 has instructions for, from SSE2 to
// AVX-512 with VNNI.

#ifndef SHAPEJIT_TEMPLATES_CPU_ISA_X86_INTEGER_H_
#define SHAPEJIT_TEMPLATES_CPU_ISA_X86_INTEGER_H_

#include "templates/cpu/isa/portable_integer.h"

#ifdef __x86_64__

// The builtin of this name for the widest vectors of integers.
#if defined(__AVX512BW__)
#define SJ_X86_INTEGER_BYTES 64
#define SJ_X86_WIDEST(name) __builtin_ia32_##name##512
#elif defined(__AVX2__)
#define SJ_X86_INTEGER_BYTES 32
#define SJ_X86_WIDEST(name) __builtin_ia32_##name##256
#else
#define SJ_X86_INTEGER_BYTES 16
#define SJ_X86_WIDEST(name) __builtin_ia32_##name##128
#endif

#if defined(__AVX512BW__) ? defined(__AVX512VNNI__) : defined(__AVXVNNI__)
#define SJ_X86_VNNI
#endif

namespace sj::kernel::x86 {

constexpr int kBytes = SJ_X86_INTEGER_BYTES;
using Chars = char __attribute__((vector_size(kBytes)));
using Shorts = int16_t __attribute__((vector_size(kBytes)));
using Ints = int32_t __attribute__((vector_size(kBytes)));

// Makes a step of what one instruction does to one vector.
template <typename A, typename B, typename Sums, typename Words, typename Step>
SJ_INLINE Words StepAs(Words a, Words b, Words sums, Step step) {
  return StepInPieces<kBytes>(a, b, sums, [step](auto x, auto y, auto z) {
    return BitCast<decltype(z)>(
        step(BitCast<A>(x), BitCast<B>(y), BitCast<Sums>(z)));
  });
}

struct DotShorts {
  template <typename Words>
  static SJ_INLINE Words Step(Words a, Words b, Words sums) {
    using Sums = Lanes<uint32_t, kBytes / 4>;
    return StepAs<Shorts, Shorts, Sums>(
        a, b, sums, [](Shorts x, Shorts y, Sums z) {
          return z + BitCast<Sums>(SJ_X86_WIDEST(pmaddwd)(x, y));
        });
  }
};

#ifdef __SSSE3__
// Each word of the sums is two i16. Eight steps add 16 products to each, which
// come to at most 16 * 15 * 128.
struct DotNibbles {
  template <typename Words>
  static SJ_INLINE Words Step(Words a, Words b, Words sums) {
    return StepAs<Chars, Chars, Shorts>(
        a, b, sums, [](Chars x, Chars y, Shorts z) {
          return z + SJ_X86_WIDEST(pmaddubsw)(x, y);
        });
  }

  template <typename Words>
  static SJ_INLINE Words Total(Words sums) {
    return DotShorts::Step(sums, Words(0x00010001), Words());
  }
};
#endif

#ifdef SJ_X86_VNNI
struct DotBytes {
  template <typename Words>
  static SJ_INLINE Words Step(Words a, Words b, Words sums) {
    return StepAs<Ints, Ints, Ints>(a, b, sums, [](Ints x, Ints y, Ints z) {
      return SJ_X86_WIDEST(vpdpbusd)(z, x, y);
    });
  }
};
#endif

}  // namespace sj::kernel::x86

#undef SJ_X86_WIDEST
#undef SJ_X86_INTEGER_BYTES
#endif

#endif  // SHAPEJIT_TEMPLATES_CPU_ISA_X86_INTEGER_H_
