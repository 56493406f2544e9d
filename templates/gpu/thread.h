// The frame of a GPU kernel: a one-dimensional grid of blocks of threads.
//
// The toolchain defines SJ_WARP_SIZE and SJ_ATOMICS_64 from the target. The
// header of each platform provides:
//
//   SJ_KERNEL(name)  Exports sj::kernel::name<Config>(const Args&) as
//                    sj_<name>, whose one parameter is Args, by value and less
//                    its kSpareBytes.
//   uint32_t ThreadIndex(), BlockThreads(), BlockIndex(), BlockCount()
//   void Barrier()   Waits for the block, and orders its accesses to memory.
//                    Every thread of the block must reach the same call.
//
// and, in the namespace `platform`, what this file, pack.h and atomics.h need.

#ifndef SHAPEJIT_TEMPLATES_GPU_THREAD_H_
#define SHAPEJIT_TEMPLATES_GPU_THREAD_H_

#include "templates/common/base.h"
#include "templates/common/nest.h"

#if defined(__CUDACC_RTC__)
#include "templates/gpu/platform/cuda.h"
#elif defined(__HIP__)
#include "templates/gpu/platform/hip.h"
#elif defined(SJ_SIM)
#include "templates/gpu/platform/sim.h"
#else
#error "GPU kernels compile only for CUDA, HIP and the simulator"
#endif

// The argument struct of a kernel, for SJ_KERNEL.
#define SJ_ARGS_OF(name)                                              \
  sj::kernel::ArgsOf<decltype(&sj::kernel::name<sj::kernel::Config>), \
                     sj::kernel::Config>::Type

namespace sj::kernel {

constexpr int kWarpSize = SJ_WARP_SIZE;
constexpr bool kAtomics64 = SJ_ATOMICS_64 != 0;

// Arguments without their spare room, which would slow each launch.
template <typename Args, int kSpare>
struct Trimmed {
  // NOLINTNEXTLINE(google-explicit-constructor): it stands in for Args.
  SJ_INLINE operator const Args&() const {
    return *reinterpret_cast<const Args*>(words);
  }

  uint64_t words[(sizeof(Args) - kSpare) / sizeof(uint64_t)];
};

template <typename Function, typename C>
struct ArgsOf;
template <typename Args, typename C>
struct ArgsOf<void (*)(const Args&), C> {
  using Type = Choose<kSpareBytes<Args, C> == 0, Args,
                      Trimmed<Args, kSpareBytes<Args, C>>>;
};

// The `value` of the lane whose number is this one's xor `mask`, which is below
// kWarpSize. Every lane of the warp must call it. It does not order memory.
template <typename T>
SJ_INLINE T ShuffleXor(T value, int mask) {
  static_assert(sizeof(T) == 4 || sizeof(T) == 8);
  if constexpr (sizeof(T) == 4) {
    return BitCast<T>(platform::ShuffleXor(BitCast<uint32_t>(value), mask));
  } else {
    const auto bits = BitCast<uint64_t>(value);
    const uint64_t low = platform::ShuffleXor(bits, mask);
    const uint64_t high = platform::ShuffleXor(bits >> 32, mask);
    return BitCast<T>(high << 32 | low);
  }
}

template <typename T>
struct alignas(alignof(T) > 16 ? alignof(T) : 16) SharedStorage {
  uint8_t bytes[sizeof(T)];
};

// The block's one object of type T in shared memory: uninitialised, and aligned
// for any Pack. A kernel may have 48 KiB in all.
template <typename T>
SJ_INLINE T& Shared() {
  return *reinterpret_cast<T*>(platform::Shared<SharedStorage<T>>());
}

// The same for an array of as many bytes as the launch's Geometry asks for.
template <typename T>
SJ_INLINE T* SizedShared() {
  return static_cast<T*>(platform::SizedShared());
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_THREAD_H_
