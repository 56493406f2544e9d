// The GPU primitives on NVRTC's built-in functions. See gpu/thread.h.

#ifndef SHAPEJIT_TEMPLATES_GPU_PLATFORM_CUDA_H_
#define SHAPEJIT_TEMPLATES_GPU_PLATFORM_CUDA_H_

#include "templates/common/base.h"

// Asking for 4 resident blocks allows 64 registers; left to choose, the
// assembler may spill to stay within 32. A template that needs more defines
// this before it includes anything.
#ifndef SJ_RESIDENT_BLOCKS
#define SJ_RESIDENT_BLOCKS 4
#endif

// Without __grid_constant__, indexing an array of `args` copies it to local
// memory.
#define SJ_KERNEL(name)                                                   \
  extern "C" __global__ void __launch_bounds__(sj::kernel::kBlockThreads, \
                                               SJ_RESIDENT_BLOCKS)        \
      sj_##name(const __grid_constant__ SJ_ARGS_OF(name) args) {          \
    sj::kernel::name<sj::kernel::Config>(args);                           \
  }

namespace sj::kernel {

SJ_INLINE uint32_t ThreadIndex() { return threadIdx.x; }
SJ_INLINE uint32_t BlockThreads() { return blockDim.x; }
SJ_INLINE uint32_t BlockIndex() { return blockIdx.x; }
SJ_INLINE uint32_t BlockCount() { return gridDim.x; }
SJ_INLINE void Barrier() { __syncthreads(); }

namespace platform {

SJ_INLINE uint32_t ShuffleXor(uint32_t value, int mask) {
  return __shfl_xor_sync(~0U, value, mask);
}

template <typename Storage>
SJ_INLINE Storage* Shared() {
  __shared__ Storage storage;
  return &storage;
}

SJ_INLINE void* SizedShared() {
  extern __shared__ uint4 sj_sized_shared[];
  return sj_sized_shared;
}

using Word16 = uint4;

template <typename Word, typename T>
SJ_INLINE Word* Aligned(T* address) {
  return reinterpret_cast<Word*>(address);
}

// In global memory, the instruction for float takes subnormals for zero.
constexpr bool kAtomicAddFlushes = true;

// CUDA's atomics spell 64 bits as long long.
template <typename T>
using Native = Choose<kSame<T, int64_t>, long long,
                      Choose<kSame<T, uint64_t>, unsigned long long, T>>;

template <typename T>
SJ_INLINE T AtomicLoad(const T* target) {
  return *static_cast<const volatile T*>(target);
}

// Returns what it found.
template <typename T>
SJ_INLINE T CompareAndSwap(T* target, T expected, T wanted) {
  return atomicCAS(reinterpret_cast<Native<T>*>(target), expected, wanted);
}

template <typename T>
SJ_INLINE T AtomicAdd(T* target, T value) {
  // There is no signed 64-bit form, and the bits are the same.
  using Operand = Native<Choose<kSame<T, int64_t>, uint64_t, T>>;
  return static_cast<T>(atomicAdd(reinterpret_cast<Operand*>(target),
                                  static_cast<Operand>(value)));
}

template <typename T>
SJ_INLINE void AtomicMax(T* target, T value) {
  atomicMax(reinterpret_cast<Native<T>*>(target), value);
}

template <typename T>
SJ_INLINE void AtomicMin(T* target, T value) {
  atomicMin(reinterpret_cast<Native<T>*>(target), value);
}

}  // namespace platform
}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_PLATFORM_CUDA_H_
