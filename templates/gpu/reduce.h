#ifndef SHAPEJIT_TEMPLATES_GPU_REDUCE_H_
#define SHAPEJIT_TEMPLATES_GPU_REDUCE_H_

#include "templates/common/reductions.h"
#include "templates/gpu/thread.h"

namespace sj::kernel {

// Every thread of the warp calls this, and gets the result.
template <typename Reduce, typename T>
SJ_INLINE T ReduceWarp(T value) {
#pragma unroll
  for (int mask = kWarpSize / 2; mask > 0; mask /= 2) {
    value = Reduce::Apply(value, ShuffleXor(value, mask));
  }
  return value;
}

// Every thread of the block calls this, once. Those of the first warp get the
// result.
template <typename Reduce, typename T>
SJ_INLINE T ReduceBlock(T value) {
  struct Partials {
    T of_warp[kBlockThreads / kWarpSize];
  };
  Partials& partials = Shared<Partials>();
  value = ReduceWarp<Reduce>(value);
  if (ThreadIndex() % kWarpSize == 0) {
    partials.of_warp[ThreadIndex() / kWarpSize] = value;
  }
  Barrier();
  const bool has_partial = ThreadIndex() < BlockThreads() / kWarpSize;
  return ReduceWarp<Reduce>(has_partial ? partials.of_warp[ThreadIndex()]
                                        : Reduce::template Neutral<T>());
}

// Every thread of the block calls this, and learns whether `holds` for any.
SJ_INLINE bool AnyInBlock(bool holds) {
  struct Votes {
    int32_t of_warp[kBlockThreads / kWarpSize];
  };
  Votes& votes = Shared<Votes>();
  int32_t any = ReduceWarp<Maximum>(holds ? 1 : 0);
  if (ThreadIndex() % kWarpSize == 0) {
    votes.of_warp[ThreadIndex() / kWarpSize] = any;
  }
  Barrier();
  for (uint32_t warp = 0; warp < BlockThreads() / kWarpSize; ++warp) {
    any |= votes.of_warp[warp];
  }
  Barrier();
  return any != 0;
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_REDUCE_H_
