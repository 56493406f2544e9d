// Histograms, added to an output of i64 or f64 that starts as zeros.
// common/bincount_args.h has the Config.

#ifndef SHAPEJIT_TEMPLATES_GPU_BINCOUNT_H_
#define SHAPEJIT_TEMPLATES_GPU_BINCOUNT_H_

#include "templates/common/bincount_args.h"
#include "templates/gpu/atomics.h"
#include "templates/gpu/grid.h"

namespace sj::kernel {

// Counts need only 32 bits, since only BincountSerial is given 2^32 ids or
// more.
template <typename C>
using Increment = Choose<C::kWeighted, typename C::Output, uint32_t>;

// Of an i64 count this is the low half, so no 64-bit atomic is needed.
template <typename C>
SJ_INLINE Increment<C>* GlobalBin(const BincountArgs& args, int64_t bin) {
  return reinterpret_cast<Increment<C>*>(
      static_cast<typename C::Output*>(args.output) + bin);
}

// Calls add(bin, increment) for this thread's share of the ids. Bins are
// numbered across rows.
template <typename C, typename AddTo>
SJ_INLINE void ForEachId(const BincountArgs& args, AddTo add) {
  using Id = typename C::Id;
  const auto* ids = static_cast<const Id*>(args.ids);
  const int64_t count = C::Count::Of(args.count);
  const int64_t bins = C::Bins::Of(args.bins);
  const int64_t total = args.rows * count;
  ForEachPack<kPackBytes / sizeof(Id)>(
      ids, total, [&](auto lanes, int64_t first) {
        constexpr int kLanes = decltype(lanes)::kSize;
        const auto pack = LoadPack<kLanes>(ids + first);
        Division place = {0, first};
        if (args.rows > 1)
          place = Divide(total <= kInt32Max, first, Max<int64_t>(count, 1));
#pragma unroll
        for (int lane = 0; lane < kLanes; ++lane) {
          const auto id = Convert<int64_t>(pack[lane]);
          if (id >= 0 && id < bins) {
            add(place.quotient * bins + id,
                WeightAt<C, Increment<C>>(args, first + lane));
          }
          if (++place.remainder == count) place = {place.quotient + 1, 0};
        }
      });
}

// Adds straight to the output, for more bins than shared memory holds.
template <typename C>
SJ_INLINE void BincountGlobal(const BincountArgs& args) {
  ForEachId<C>(args, [&](int64_t bin, Increment<C> increment) {
    AtomicAdd(GlobalBin<C>(args, bin), increment);
  });
}

// Counts in shared memory, in as many copies as fit so that warps seldom meet
// at a bin, and adds each block's sums to the output once.
template <typename C>
SJ_INLINE void BincountShared(const BincountArgs& args) {
  using Bin = Increment<C>;
  constexpr uint32_t kCapacity = kSharedHistogramBytes / sizeof(Bin);
  struct Histograms {
    Bin bins[kCapacity];
  };
  Bin* const shared = Shared<Histograms>().bins;
  const auto bins = static_cast<uint32_t>(
      Max<int64_t>(args.rows * C::Bins::Of(args.bins), 1));
  const uint32_t copies =
      Max(Min(kCapacity / bins, BlockThreads() / kWarpSize), 1U);

  ForEachInBlock(copies * bins, [&](uint32_t i) { shared[i] = 0; });
  Barrier();
  Bin* const own = shared + ThreadIndex() / kWarpSize % copies * bins;
  ForEachId<C>(args, [&](int64_t bin, Bin increment) {
    AtomicAdd(own + bin, increment);
  });
  Barrier();
  ForEachInBlock(bins, [&](uint32_t bin) {
    Bin sum = 0;
    for (uint32_t copy = 0; copy < copies; ++copy)
      sum += shared[copy * bins + bin];
    if (sum != 0) AtomicAdd(GlobalBin<C>(args, bin), sum);
  });
}

// One thread for each row, which needs no atomics and adds in a fixed order.
template <typename C>
SJ_INLINE void BincountSerial(const BincountArgs& args) {
  using Bin = typename C::Output;
  const auto* ids = static_cast<const typename C::Id*>(args.ids);
  ForEachInGrid(args.rows, [&](int64_t row) {
    Bin* const output = static_cast<Bin*>(args.output) + row * args.bins;
#pragma unroll 1
    for (int64_t i = row * args.count; i < (row + 1) * args.count; ++i) {
      const auto id = Convert<int64_t>(ids[i]);
      if (id >= 0 && id < args.bins) output[id] += WeightAt<C, Bin>(args, i);
    }
  });
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_BINCOUNT_H_
