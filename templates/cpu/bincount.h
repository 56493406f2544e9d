// Histograms; common/bincount_args.h has the Config.

#ifndef SHAPEJIT_TEMPLATES_CPU_BINCOUNT_H_
#define SHAPEJIT_TEMPLATES_CPU_BINCOUNT_H_

#include "templates/common/bincount_args.h"
#include "templates/common/numeric.h"
#include "templates/cpu/largest.h"
#include "templates/cpu/memory.h"
#include "templates/cpu/prefetch.h"
#include "templates/cpu/task.h"

namespace sj::kernel {

template <typename C>
using PartialBin = Choose<C::kWeighted, double, uint32_t>;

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
    // All of a group's loads come before its stores, and so need not wait to
    // learn where those go.
    constexpr int kGroup = 8;
    for (; i + kGroup < share.end; i += kGroup) {
      PrefetchAhead(ids + i);
      if (C::kWeighted) PrefetchAhead(weights + i);
      uint64_t group[kGroup];
      bool known = true;
#pragma unroll
      for (int j = 0; j < kGroup; ++j) {
        group[j] = id_at(i + j);
        known = known && group[j] < used;
      }
      if (!known) [[unlikely]]
        break;
#pragma unroll
      for (int j = 0; j < kGroup; ++j) {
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
  using Sum = Choose<C::kWeighted, double, int64_t>;
  constexpr int64_t kBlock = 512;
  auto* output = static_cast<typename C::Output*>(args.output);
  const Interval share = task.Share(C::Bins::Of(args.bins), kBlock);
  for (int64_t first = share.begin; first < share.end; first += kBlock) {
    const int64_t count = Min(kBlock, share.end - first);
    Sum sums[kBlock];
    Fill(sums, Sum{}, count);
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

// Counts straight into a share of the output, for batches and for more bins
// than a partial holds.
template <typename C>
void BincountDirect(const BincountArgs& shared_args, Task task) {
  using Bin = typename C::Output;
  const BincountArgs args = shared_args;
  const auto* ids = static_cast<const typename C::Id*>(args.ids);
  const int64_t count = C::Count::Of(args.count);
  const int64_t bins = Max<int64_t>(C::Bins::Of(args.bins), 1);
  const Interval share = task.Share(args.rows * bins, args.rows > 1 ? bins : 1);
  for (int64_t row = share.begin / bins; row * bins < share.end; ++row) {
    Bin* output = static_cast<Bin*>(args.output) + row * bins;
    const Interval owned = {Max<int64_t>(share.begin - row * bins, 0),
                            Min(share.end - row * bins, bins)};
    Fill(output + owned.begin, Bin{}, owned.size());
    for (int64_t i = row * count; i < (row + 1) * count; ++i) {
      const int64_t id = Convert<int64_t>(ids[i]);
      if (owned.Contains(id)) output[id] += WeightAt<C, Bin>(args, i);
    }
  }
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_BINCOUNT_H_
