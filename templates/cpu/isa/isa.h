// What products use of the instruction set that a kernel is compiled for. It is
// chosen here, and not by the host, so that a kernel has one stub for all
// processors and a bundle for an older one serves on a newer.

#ifndef SHAPEJIT_TEMPLATES_CPU_ISA_ISA_H_
#define SHAPEJIT_TEMPLATES_CPU_ISA_ISA_H_

#include "templates/cpu/isa/arm_dotprod.h"
#include "templates/cpu/isa/avx512_bf16.h"
#include "templates/cpu/isa/portable.h"
#include "templates/cpu/isa/portable_integer.h"
#include "templates/cpu/isa/x86_integer.h"

namespace sj::kernel {

#if defined(__AVX512F__) || defined(__aarch64__)
constexpr int kVectorRegisters = 32;
#else
constexpr int kVectorRegisters = 16;
#endif

#ifdef __AVX512BF16__
using DotNormalPairs = Avx512DotNormalPairs;
#else
using DotNormalPairs = PortableDotNormalPairs;
#endif
constexpr bool kFastDotPairs = !kSame<DotNormalPairs, PortableDotNormalPairs>;

#ifdef __x86_64__
using DotShorts = x86::DotShorts;
#else
using DotShorts = PortableDotShorts;
#endif

#if defined(SJ_X86_VNNI)
using DotBytes = x86::DotBytes;
using DotNibbles = DotNibblesAsBytes<DotBytes>;
#elif defined(__ARM_FEATURE_DOTPROD)
using DotBytes = arm::DotBytes;
using DotNibbles = DotNibblesAsBytes<arm::DotSignedBytes>;
#elif defined(__SSSE3__)
using DotBytes = DotBytesAsShorts<DotShorts>;
using DotNibbles = x86::DotNibbles;
#else
using DotBytes = DotBytesAsShorts<DotShorts>;
using DotNibbles = DotNibblesAsBytes<DotBytes>;
#endif
// If not, factors that are used often are best widened once, for DotShorts.
constexpr bool kFastDotBytes = !kSame<DotBytes, DotBytesAsShorts<DotShorts>>;
// Whether DotNibbles keeps sums of 16 bits.
constexpr bool kSumsInShorts =
    !kFastDotBytes && !kSame<DotNibbles, DotNibblesAsBytes<DotBytes>>;

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_ISA_ISA_H_
