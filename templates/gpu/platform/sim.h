// The GPU primitives as calls to the simulator. See gpu/thread.h.

#ifndef SHAPEJIT_TEMPLATES_GPU_PLATFORM_SIM_H_
#define SHAPEJIT_TEMPLATES_GPU_PLATFORM_SIM_H_

#include "templates/common/base.h"
#include "templates/gpu/platform/sim_calls.h"

#define SJ_KERNEL(name)                                                       \
  extern "C" __attribute__((no_sanitize("coverage"))) void sj_##name(         \
      const SJ_ARGS_OF(name) * args, sj::kernel::SimCalls * calls) {          \
    sj::kernel::platform::Enter<sj::kernel::name<sj::kernel::Config>>(args,   \
                                                                      calls); \
  }

// The simulator does not see the steps and accesses of such a function.
#define SJ_UNSEEN __attribute__((noinline, no_sanitize("coverage"))) inline

namespace sj::kernel {
namespace platform {

// A module belongs to one device, which runs one launch at a time.
static SimCalls* simulator;

template <auto kKernel, typename Args>
SJ_OUTLINE void RunSeen(const Args* __restrict args) {
  kKernel(*args);
}

template <auto kKernel, typename Args>
SJ_UNSEEN void Enter(const Args* args, SimCalls* calls) {
  simulator = calls;
  simulator->CheckArgs(sizeof(Args));
  RunSeen<kKernel>(args);
}

SJ_UNSEEN uint32_t ShuffleXor(uint32_t value, int mask) {
  return simulator->ShuffleXor(value, mask);
}

template <typename Storage>
SJ_UNSEEN uint64_t SharedAddress() {
  static char key;
  return reinterpret_cast<uint64_t>(simulator->Shared(&key, sizeof(Storage)));
}

// By way of an integer: told that the memory is readable, the optimiser would
// add loads that the source does not make, and they would count as races.
template <typename Storage>
SJ_INLINE Storage* Shared() {
  return reinterpret_cast<Storage*>(SharedAddress<Storage>());
}

SJ_UNSEEN uint64_t SizedSharedAddress() {
  static char key;
  return reinterpret_cast<uint64_t>(
      simulator->Shared(&key, simulator->shared_bytes));
}
SJ_INLINE void* SizedShared() {
  return reinterpret_cast<void*>(SizedSharedAddress());
}

using Word16 = uint32_t __attribute__((vector_size(16)));

template <typename Word, typename T>
SJ_UNSEEN Word* Aligned(T* address) {
  simulator->CheckAlignment(address, sizeof(Word));
  return reinterpret_cast<Word*>(address);
}

// As on CUDA, so that the way round it is run too.
constexpr bool kAtomicAddFlushes = true;

template <typename T>
SJ_UNSEEN T* Atomically(T* target) {
  simulator->CheckAlignment(target, sizeof(T));
  simulator->Touch(target, sizeof(T), Access::kAtomic);
  return target;
}

template <typename T>
SJ_UNSEEN T AtomicLoad(const T* target) {
  return __atomic_load_n(Atomically(target), __ATOMIC_RELAXED);
}

// Returns what it found.
template <typename T>
SJ_UNSEEN T CompareAndSwap(T* target, T expected, T wanted) {
  __atomic_compare_exchange_n(Atomically(target), &expected, wanted, false,
                              __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return expected;
}

template <typename T>
SJ_UNSEEN T AtomicAdd(T* target, T value) {
  return __atomic_fetch_add(Atomically(target), value, __ATOMIC_RELAXED);
}

template <typename T>
SJ_UNSEEN void AtomicMax(T* target, T value) {
  __atomic_fetch_max(Atomically(target), value, __ATOMIC_RELAXED);
}

template <typename T>
SJ_UNSEEN void AtomicMin(T* target, T value) {
  __atomic_fetch_min(Atomically(target), value, __ATOMIC_RELAXED);
}

// Clang's -fsanitize-coverage puts calls to these all through the kernel.
// NOLINTBEGIN(misc-definitions-in-headers): a module is one translation unit.
extern "C" {

void __sanitizer_cov_trace_pc() { simulator->Step(); }
void __sanitizer_cov_trace_div4(uint32_t by) { simulator->CheckDivisor(by); }
void __sanitizer_cov_trace_div8(uint64_t by) { simulator->CheckDivisor(by); }

#define SJ_TRACE_ACCESSES(bytes)                           \
  void __sanitizer_cov_load##bytes(const void* address) {  \
    simulator->Touch(address, bytes, Access::kLoad);       \
  }                                                        \
  void __sanitizer_cov_store##bytes(const void* address) { \
    simulator->Touch(address, bytes, Access::kStore);      \
  }
SJ_TRACE_ACCESSES(1)
SJ_TRACE_ACCESSES(2)
SJ_TRACE_ACCESSES(4)
SJ_TRACE_ACCESSES(8)
SJ_TRACE_ACCESSES(16)
#undef SJ_TRACE_ACCESSES

}  // extern "C"
// NOLINTEND(misc-definitions-in-headers)
}  // namespace platform

SJ_UNSEEN uint32_t ThreadIndex() { return platform::simulator->thread_index; }
SJ_UNSEEN uint32_t BlockThreads() { return platform::simulator->block_threads; }
SJ_UNSEEN uint32_t BlockIndex() { return platform::simulator->block_index; }
SJ_UNSEEN uint32_t BlockCount() { return platform::simulator->block_count; }

// The line tells one barrier from another, however the optimiser copies them.
SJ_UNSEEN void Barrier(int line = __builtin_LINE()) {
  platform::simulator->Barrier(line);
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_PLATFORM_SIM_H_
