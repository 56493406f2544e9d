// Spreads work over a grid of any size, so that a launch never needs more
// blocks than a device allows.

#ifndef SHAPEJIT_TEMPLATES_GPU_GRID_H_
#define SHAPEJIT_TEMPLATES_GPU_GRID_H_

#include "templates/common/nest.h"
#include "templates/gpu/pack.h"
#include "templates/gpu/thread.h"

namespace sj::kernel {

template <int kCount>
struct Lanes {
  static constexpr int kSize = kCount;
};

// Calls visit(i) for this thread's share of [0, count). Neighbouring threads
// get neighbouring numbers, so their accesses coalesce.
template <typename Visit>
SJ_INLINE void ForEachInGrid(int64_t count, Visit visit) {
  const int64_t threads = int64_t{BlockThreads()} * BlockCount();
#pragma unroll 1
  for (int64_t i = int64_t{BlockThreads()} * BlockIndex() + ThreadIndex();
       i < count; i += threads) {
    visit(i);
  }
}

// The same over the threads of one block.
template <typename Visit>
SJ_INLINE void ForEachInBlock(uint32_t count, Visit visit) {
#pragma unroll 1
  for (uint32_t i = ThreadIndex(); i < count; i += BlockThreads()) visit(i);
}

// Covers the `count` elements at `data` with calls visit(Lanes<N>(), first): in
// aligned packs of kLanes, and one by one at the two ends.
template <int kLanes, typename T, typename Visit>
SJ_INLINE void ForEachPack(const T* data, int64_t count, Visit visit) {
  const auto unaligned = static_cast<int64_t>(
      (0 - reinterpret_cast<uint64_t>(data)) / sizeof(T) % kLanes);
  const int64_t head = Min(unaligned, count);
  const int64_t packs = (count - head) / kLanes;
  ForEachInGrid(packs,
                [&](int64_t i) { visit(Lanes<kLanes>(), head + i * kLanes); });
  ForEachInGrid(count - packs * kLanes, [&](int64_t i) {
    visit(Lanes<1>(), i < head ? i : i + packs * kLanes);
  });
}

// A quotient and remainder of numbers that are not negative.
struct Division {
  int64_t quotient;
  int64_t remainder;
};

// `narrow` promises that both are below 2^31. GPUs divide in software, and take
// several times longer over 64 bits.
SJ_INLINE Division Divide(bool narrow, int64_t a, int64_t b) {
  const int64_t quotient =
      narrow ? int64_t{static_cast<uint32_t>(a) / static_cast<uint32_t>(b)}
             : a / b;
  return {quotient, a - quotient * b};
}

template <int kOperands>
struct Offsets {
  int64_t of[kOperands];
};

template <int kOperands, typename Position, typename Offset, typename AnyNest>
SJ_INLINE Offsets<kOperands> LocateAs(const AnyNest& nest, int rank,
                                      Position position) {
  Offset sums[kOperands] = {};
#pragma unroll 1
  for (int loop = 0; loop < rank; ++loop) {
    Position coordinate = position;
    if (loop + 1 < rank) {
      const auto size = static_cast<Position>(nest.sizes[loop]);
      position /= size;
      coordinate -= position * size;
    }
#pragma unroll
    for (int i = 0; i < kOperands; ++i) {
      sums[i] += static_cast<Offset>(coordinate) *
                 static_cast<Offset>(nest.stride(loop, i));
    }
  }
  Offsets<kOperands> offsets;
#pragma unroll
  for (int i = 0; i < kOperands; ++i) offsets.of[i] = sums[i];
  return offsets;
}

// The offsets of the first kOperands operands at a position in a nest. `narrow`
// promises that every position and offset is below 2^31 in magnitude.
template <int kOperands, typename AnyNest>
SJ_INLINE Offsets<kOperands> Locate(const AnyNest& nest, int rank, bool narrow,
                                    int64_t position) {
  if (narrow) {
    return LocateAs<kOperands, uint32_t, int32_t>(
        nest, rank, static_cast<uint32_t>(position));
  }
  return LocateAs<kOperands, uint64_t, int64_t>(
      nest, rank, static_cast<uint64_t>(position));
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_GRID_H_
