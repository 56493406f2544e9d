// The GPU primitives on clang's built-in functions for AMD GPUs, which change
// less between releases than HIP's headers do. See gpu/thread.h.

#ifndef SHAPEJIT_TEMPLATES_GPU_PLATFORM_HIP_H_
#define SHAPEJIT_TEMPLATES_GPU_PLATFORM_HIP_H_

#include "templates/common/base.h"

#define SJ_KERNEL(name)                                                        \
  extern "C" __attribute__((                                                   \
      global, amdgpu_flat_work_group_size(1, sj::kernel::kBlockThreads))) void \
      sj_##name(const SJ_ARGS_OF(name)) {                                      \
    sj::kernel::name<sj::kernel::Config>(                                      \
        sj::kernel::platform::KernelArgs<SJ_ARGS_OF(name)>());                 \
  }

namespace sj::kernel {

SJ_INLINE uint32_t ThreadIndex() { return __builtin_amdgcn_workitem_id_x(); }
SJ_INLINE uint32_t BlockThreads() {
  return __builtin_amdgcn_workgroup_size_x();
}
SJ_INLINE uint32_t BlockIndex() { return __builtin_amdgcn_workgroup_id_x(); }
SJ_INLINE uint32_t BlockCount() {
  return __builtin_amdgcn_grid_size_x() / BlockThreads();
}

SJ_INLINE void Barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

namespace platform {

SJ_INLINE uint32_t ShuffleXor(uint32_t value, int mask) {
  const int lane = ThreadIndex() % SJ_WARP_SIZE;
  return __builtin_amdgcn_ds_bpermute((lane ^ mask) * sizeof(value), value);
}

template <typename Storage>
SJ_INLINE Storage* Shared() {
  static __attribute__((shared)) Storage storage;
  return &storage;
}

// Not a vector, which clang 15 builds from narrow elements by way of memory.
struct alignas(16) Word16 {
  uint32_t x, y, z, w;
};

SJ_INLINE void* SizedShared() {
  extern __attribute__((shared)) Word16 sj_sized_shared[];
  return sj_sized_shared;
}

// Where a kernel's arguments lie. Reading them there keeps the compiler from
// copying them to each thread's scratch memory, as it does once their address
// is taken.
template <typename Args>
SJ_INLINE const Args& KernelArgs() {
  // NOLINTNEXTLINE(google-readability-casting): only this changes address
  // space.
  return *(const Args*)__builtin_amdgcn_kernarg_segment_ptr();
}

template <typename Word, typename T>
SJ_INLINE Word* Aligned(T* address) {
  return reinterpret_cast<Word*>(address);
}

// AMD's instructions for floats in global memory flush subnormals, and do
// nothing at all on fine-grained memory. Clang avoids them unless it is given
// -munsafe-fp-atomics, which the toolchain must never pass.
constexpr bool kAtomicAddFlushes = false;

constexpr int kScope = __HIP_MEMORY_SCOPE_AGENT;

template <typename T>
SJ_INLINE T AtomicLoad(const T* target) {
  return __hip_atomic_load(target, __ATOMIC_RELAXED, kScope);
}

// Returns what it found.
template <typename T>
SJ_INLINE T CompareAndSwap(T* target, T expected, T wanted) {
  __hip_atomic_compare_exchange_strong(
      target, &expected, wanted, __ATOMIC_RELAXED, __ATOMIC_RELAXED, kScope);
  return expected;
}

template <typename T>
SJ_INLINE T AtomicAdd(T* target, T value) {
  return __hip_atomic_fetch_add(target, value, __ATOMIC_RELAXED, kScope);
}

template <typename T>
SJ_INLINE void AtomicMax(T* target, T value) {
  __hip_atomic_fetch_max(target, value, __ATOMIC_RELAXED, kScope);
}

template <typename T>
SJ_INLINE void AtomicMin(T* target, T value) {
  __hip_atomic_fetch_min(target, value, __ATOMIC_RELAXED, kScope);
}

}  // namespace platform
}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_PLATFORM_HIP_H_
