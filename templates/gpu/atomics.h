// Relaxed atomic updates of global or shared memory. None waits for another
// thread.

#ifndef SHAPEJIT_TEMPLATES_GPU_ATOMICS_H_
#define SHAPEJIT_TEMPLATES_GPU_ATOMICS_H_

#include "templates/common/base.h"
#include "templates/common/fault.h"
#include "templates/gpu/thread.h"

namespace sj::kernel {

template <typename T>
struct Atomic {
  static_assert(sizeof(T) == 4 || sizeof(T) == 8);
  static_assert(sizeof(T) == 4 || kAtomics64,
                "this target has no 64-bit atomics");

  using Value = T;
  using Bits = Choose<sizeof(T) == 4, uint32_t, uint64_t>;
  static constexpr bool kInteger =
      kSame<T, int32_t> || kSame<T, int64_t> || kSame<T, Bits>;
};

// Replaces *target with function(*target), which may be called many times.
//
// This is the only compare-and-swap loop in our source; for AMD, the compiler
// makes a float AtomicAdd another. It compares bits, since a NaN equals
// nothing, and goes round again only when another thread has got through.
template <typename T, typename Function>
SJ_INLINE void AtomicUpdate(T* target, Function function) {
  using Bits = typename Atomic<T>::Bits;
  Bits* const word = reinterpret_cast<Bits*>(target);
  Bits seen = platform::AtomicLoad(word);
  while (true) {
    const Bits wanted = BitCast<Bits, T>(function(BitCast<T>(seen)));
    if (wanted == seen) return;
    const Bits found = platform::CompareAndSwap(word, seen, wanted);
    if (found == seen) return;
    seen = found;
  }
}

// Integers wrap. Floats follow IEEE 754, subnormals included.
template <typename T>
SJ_INLINE void AtomicAdd(T* target, typename Atomic<T>::Value value) {
  static_assert(Atomic<T>::kInteger || kSame<T, float> || kSame<T, double>);
  if constexpr (kSame<T, float> && platform::kAtomicAddFlushes) {
    // From 2^-100 up, a subnormal in *target is below half of the last place,
    // and no sum is subnormal, so flushing changes nothing.
    constexpr float kSafe = 0x1p-100F;
    if (-kSafe < value && value < kSafe) {
      return AtomicUpdate(target, [=](float sum) { return sum + value; });
    }
  }
  platform::AtomicAdd(target, value);
}

// Returns what *target held, and so takes longer than AtomicAdd.
template <typename T>
SJ_INLINE T AtomicFetchAdd(T* target, typename Atomic<T>::Value value) {
  static_assert(Atomic<T>::kInteger);
  return platform::AtomicAdd(target, value);
}

template <typename T>
SJ_INLINE void AtomicMax(T* target, typename Atomic<T>::Value value) {
  static_assert(Atomic<T>::kInteger);
  platform::AtomicMax(target, value);
}

template <typename T>
SJ_INLINE void AtomicMin(T* target, typename Atomic<T>::Value value) {
  static_assert(Atomic<T>::kInteger);
  platform::AtomicMin(target, value);
}

SJ_INLINE void Report(FaultSink sink, int64_t value, int64_t limit) {
  if (platform::CompareAndSwap(&sink.record->source, 0U, sink.source) == 0) {
    sink.record->value = value;
    sink.record->limit = limit;
  }
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_ATOMICS_H_
