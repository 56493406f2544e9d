// Histograms; common/bincount_args.h has the Config.

#ifndef SHAPEJIT_TEMPLATES_CPU_BINCOUNT_H_
#define SHAPEJIT_TEMPLATES_CPU_BINCOUNT_H_

#include "templates/common/bincount_args.h"
#include "templates/common/numeric.h"
#include "templates/cpu/carry.h"
#include "templates/cpu/largest.h"
#include "templates/cpu/memory.h"
#include "templates/cpu/prefetch.h"
#include "templates/cpu/task.h"

namespace sj::kernel {

template <typename C>
using PartialBin = Choose<C::kWeighted, double, uint32_t>;

// Ids are loaded this many at a time, before their stores, and so need not wait
// to learn where those go.
constexpr int kBincountGroup = 8;

// Counts a share of one row into a private histogram that grows as ids come, so
// that one pass finds both the counts and the length of the result.
template <typename C>
void BincountPartial(const BincountArgs& shared_args, Task task) {
  using Bin = PartialBin<C>;
  const BincountArgs args = shared_args;  // No store can alias a copy.
  const auto* ids = static_cast<const typename C::Id*>(args.ids);
  const auto* weights = static_cast<const typename C::Weight*>(args.weights);
  Bin* bins = static_cast<Bin*>(args.partials) + task.index * args.capacity;
  const Interval share = task.Share(C::Count::Of(args.count));
  const auto limit = static_cast<uint64_t>(
      C::kSkipOutside ? C::Bins::Of(args.bins) : args.capacity);
  uint64_t used = 0;
  for (int64_t i = share.begin; i < share.end; ++i) {
    // As unsigned numbers, negative ids are too large.
    const auto id_at = [ids](int64_t j) { return uint64_t{0} + ids[j]; };
    for (; i + kBincountGroup < share.end; i += kBincountGroup) {
      PrefetchAhead(ids + i);
      if (C::kWeighted) PrefetchAhead(weights + i);
      uint64_t group[kBincountGroup];
      bool known = true;
#pragma unroll
      for (int j = 0; j < kBincountGroup; ++j) {
        group[j] = id_at(i + j);
        known = known && group[j] < used;
      }
      if (!known) [[unlikely]]
        break;
#pragma unroll
      for (int j = 0; j < kBincountGroup; ++j) {
        bins[group[j]] += WeightAt<C, Bin>(args, i + j);
      }
    }
    const uint64_t id = id_at(i);
    if (id >= limit) {
      if (C::kSkipOutside) continue;
      args.largest[task.index] =
          LargestIn</*kRefuseNegative=*/true>(ids, {i, share.end}, args.fault);
      return;
    }
    if (id >= used) {
      __builtin_memset(bins + used, 0, (id + 1 - used) * sizeof(Bin));
      used = id + 1;
    }
    bins[id] += WeightAt<C, Bin>(args, i);
  }
  args.largest[task.index] = static_cast<int64_t>(used) - 1;
}

// Sums the partials into the output.
template <typename C>
void BincountMerge(const BincountArgs& args, Task task) {
  using Bin = PartialBin<C>;
  using Total = Choose<C::kWeighted, double, int64_t>;
  constexpr int64_t kBlock = 512;
  auto* output = static_cast<typename C::Output*>(args.output);
  const Interval share = task.Share(C::Bins::Of(args.bins), kBlock);
  for (int64_t first = share.begin; first < share.end; first += kBlock) {
    const int64_t count = Min(kBlock, share.end - first);
    Total sums[kBlock];
    Fill(sums, Total{}, count);
    for (int64_t p = 0; p < args.partial_count; ++p) {
      const Bin* bins = static_cast<Bin*>(args.partials) + p * args.capacity;
      const int64_t used = Min(count, args.largest[p] + 1 - first);
      for (int64_t i = 0; i < used; ++i) sums[i] += bins[first + i];
    }
    for (int64_t i = 0; i < count; ++i) {
      output[first + i] = Convert<typename C::Output>(sums[i]);
    }
  }
}

// Counts a row into those of its bins that are `owned`, with a tally for each
// if kTallies.
template <typename C, bool kTallies>
SJ_INLINE void CountRow(const BincountArgs& shared_args, int64_t row,
                        Interval owned, uint8_t* tallies = nullptr) {
  using Bin = typename C::Output;
  const BincountArgs args = shared_args;  // No store can alias a copy.
  const auto* ids = static_cast<const typename C::Id*>(args.ids);
  const int64_t count = C::Count::Of(args.count);
  Bin* const bins = static_cast<Bin*>(args.output) + row * args.bins;
  const auto add = [&](int64_t i, int64_t id) {
    if (!owned.Contains(id)) return;
    bins[id] += WeightAt<C, Bin>(args, i);
    if constexpr (kTallies) {
      if (CountTerm(tallies[id - owned.begin])) [[unlikely]]
        Carry(shared_args.carries, bins + id);
    }
  };
  const int64_t end = (row + 1) * count;
  int64_t i = row * count;
  for (; i + kBincountGroup <= end; i += kBincountGroup) {
    int64_t group[kBincountGroup];
#pragma unroll
    for (int j = 0; j < kBincountGroup; ++j)
      group[j] = Convert<int64_t>(ids[i + j]);
#pragma unroll
    for (int j = 0; j < kBincountGroup; ++j) add(i + j, group[j]);
  }
  for (; i < end; ++i) add(i, Convert<int64_t>(ids[i]));
}

// The same, for as many bins at a time as this task has memory for tallies.
template <typename C>
SJ_OUTLINE void CountWithTallies(const BincountArgs& args, int64_t row,
                                 Interval owned, Task task) {
  const int64_t room =
      args.partial_count * args.capacity * sizeof(PartialBin<C>) / task.count;
  uint8_t* const tallies =
      static_cast<uint8_t*>(args.partials) + task.index * room;
  for (int64_t first = owned.begin; first < owned.end; first += room) {
    const Interval bins = {first, Min(first + room, owned.end)};
    Fill(tallies, uint8_t{0}, bins.size());
    CountRow<C, /*kTallies=*/true>(args, row, bins, tallies);
  }
}

// Counts straight into a share of the output, for batches and for more bins
// than a partial holds.
template <typename C>
void BincountDirect(const BincountArgs& shared_args, Task task) {
  using Bin = typename C::Output;
  const BincountArgs args = shared_args;
  const int64_t bins = Max<int64_t>(C::Bins::Of(args.bins), 1);
  const Interval share = task.Share(args.rows * bins, args.rows > 1 ? bins : 1);
  Bin* const output = static_cast<Bin*>(args.output);
  int64_t cleared = share.begin;
  for (int64_t row = share.begin / bins; row * bins < share.end; ++row) {
    const Interval owned = {Max<int64_t>(share.begin - row * bins, 0),
                            Min(share.end - row * bins, bins)};
    if (cleared < row * bins + owned.end) {
      // Short rows are cleared many at a time.
      constexpr int64_t kLeast = 1024;
      const int64_t more = Min(Max(bins, kLeast), share.end - cleared);
      Fill(output + cleared, Bin{}, more);
      cleared += more;
    }
    if constexpr (kSame<Bin, float>) {
      if (args.carries.slots > 0) {
        CountWithTallies<C>(shared_args, row, owned, task);
        continue;
      }
    }
    CountRow<C, /*kTallies=*/false>(args, row, owned);
  }
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_BINCOUNT_H_
