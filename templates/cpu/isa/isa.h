// What products use of the instruction set that a kernel is compiled for. It is
// chosen here, and not by the host, so that a kernel has one stub for all
// processors and a bundle for an older one serves on a newer.

#ifndef SHAPEJIT_TEMPLATES_CPU_ISA_ISA_H_
#define SHAPEJIT_TEMPLATES_CPU_ISA_ISA_H_

#include "templates/cpu/isa/avx512_bf16.h"
#include "templates/cpu/isa/portable.h"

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

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_ISA_ISA_H_
