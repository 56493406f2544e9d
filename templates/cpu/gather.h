// A tile turns its indices into offsets once, and then only copies.
// common/gather_args.h has the Config, to which a CPU adds Method, a Fact about
// the GatherMethod.

#ifndef SHAPEJIT_TEMPLATES_CPU_GATHER_H_
#define SHAPEJIT_TEMPLATES_CPU_GATHER_H_

#include "templates/common/gather_args.h"
#include "templates/cpu/copy_matrix.h"
#include "templates/cpu/copy_run.h"
#include "templates/cpu/index_check.h"
#include "templates/cpu/task.h"

namespace sj::kernel {

// Slices lie anywhere in the input, so no hardware foresees them. They are
// asked for this many picks ahead.
constexpr int64_t kGatherAhead = 16;

// The offsets of a tile's slices in the input.
class SliceOffsets {
 public:
  // Returns false once it has reported a bad index.
  template <typename Index>
  SJ_OUTLINE bool Resolve(const CpuGatherArgs& args, const Index* indices,
                          int64_t count) {
    if (indices == indices_ && count == count_) return true;
    const GatherAxis axis = args.axis;
    const int64_t step = args.picks.step;
#pragma clang loop vectorize(disable)
    for (int64_t i = 0; i < count; ++i) {
      int64_t index = indices[i * step];
      index += axis.size & index >> 63;
      if (!Interval{0, axis.size}.Contains(index)) [[unlikely]] {
        Report(args.fault, indices[i * step], axis.size);
        return false;
      }
      offsets_[i] = index * axis.stride;
    }
    Fill(offsets_ + count, offsets_[count - 1], kGatherAhead);
    indices_ = indices;
    count_ = count;
    return true;
  }

  // It goes on for kGatherAhead past the count.
  SJ_INLINE const int64_t* data() const { return offsets_; }

 private:
  const void* indices_ = nullptr;
  int64_t count_ = 0;
  int64_t offsets_[kMaxGatherPicks + kGatherAhead];
};

template <typename T>
struct GatherTile {
  T* output;
  const T* input;
  const int64_t* offsets;
  GatherLoop run;
  GatherLoop picks;
  GatherLoop repeats;

  // Calls copy(to, from, offset) for each run, which starts at from + *offset.
  template <typename Copy>
  SJ_INLINE void ForEachRun(Copy copy) const {
    const GatherTile tile = *this;  // No store can alias a copy.
    for (int64_t r = 0; r < tile.repeats.size; ++r) {
      T* const to = tile.output + r * tile.repeats.output_step;
      const T* const from = tile.input + r * tile.repeats.step;
#pragma clang loop vectorize(disable)
      for (int64_t i = 0; i < tile.picks.size; ++i) {
        copy(to + i * tile.picks.output_step, from, tile.offsets + i);
      }
    }
  }
};

template <typename T>
SJ_OUTLINE void GatherElements(const GatherTile<T>& tile) {
  tile.ForEachRun(
      [](T* to, const T* from, const int64_t* offset) { *to = from[*offset]; });
}

template <typename T>
SJ_OUTLINE void GatherContiguousRuns(const GatherTile<T>& tile) {
  const int64_t count = tile.run.size;
  // Long runs take so long that the next one is far enough.
  const int64_t ahead = count * sizeof(T) > 4 * kLineBytes ? 1 : kGatherAhead;
  tile.ForEachRun([=](T* to, const T* from, const int64_t* offset) {
    __builtin_prefetch(from + offset[ahead]);
    CopyRun(to, from + *offset, count);
  });
}

template <typename T>
SJ_OUTLINE void GatherStridedRuns(const GatherTile<T>& tile) {
  const GatherLoop run = tile.run;
  const int64_t ahead = kGatherAhead / 4 * tile.picks.output_step;
  tile.ForEachRun([=](T* to, const T* from, const int64_t* offset) {
    from += *offset;
    // A tile may have only a short stretch of each row of the output.
    __builtin_prefetch(to + ahead, /*rw=*/1);
    __builtin_prefetch(to + ahead + run.size / 2, /*rw=*/1);
    __builtin_prefetch(to + ahead + run.size - 1, /*rw=*/1);
#pragma clang loop vectorize(disable)
    for (int64_t i = 0; i < run.size; ++i) {
      to[i * run.output_step] = from[i * run.step];
    }
  });
}

template <typename T>
SJ_OUTLINE void GatherTransposedRuns(const GatherTile<T>& tile) {
  for (int64_t i = 0; i < tile.picks.size; ++i) {
    CopyMatrix<T>({tile.output + i * tile.picks.output_step,
                   tile.repeats.output_step, tile.run.output_step},
                  {tile.input + tile.offsets[i], 1, tile.run.step},
                  tile.repeats.size, tile.run.size);
  }
}

template <typename T>
SJ_OUTLINE void GatherTransposedElements(const GatherTile<T>& tile) {
  alignas(kLineBytes) T buffer[kGatherBufferBytes / sizeof(T)];
  const int64_t length = tile.repeats.size;
  GatherContiguousRuns<T>(
      {.output = buffer,
       .input = tile.input,
       .offsets = tile.offsets,
       .run = {.size = length},
       .picks = {.size = tile.picks.size, .output_step = length},
       .repeats = {.size = 1}});
  CopyMatrix<T>({tile.output, tile.repeats.output_step, tile.picks.output_step},
                {buffer, 1, length}, length, tile.picks.size);
}

template <typename C, typename T>
SJ_INLINE void GatherBy(GatherMethod method, const GatherTile<T>& tile) {
  constexpr auto kRuns = static_cast<int64_t>(GatherMethod::kContiguousRuns);
  if constexpr (kSame<typename C::Method, Fact<kRuns, kRuns>>) {
    GatherContiguousRuns(tile);
  } else {
    switch (method) {
      case GatherMethod::kElements:
        return GatherElements(tile);
      case GatherMethod::kContiguousRuns:
        return GatherContiguousRuns(tile);
      case GatherMethod::kStridedRuns:
        return GatherStridedRuns(tile);
      case GatherMethod::kTransposedRuns:
        return GatherTransposedRuns(tile);
      case GatherMethod::kTransposedElements:
        return GatherTransposedElements(tile);
    }
  }
}

template <typename C>
void Gather(const CpuGatherArgs& args, Task task) {
  using T = typename C::Element;
  const auto tiles_of = [](const GatherLoop& loop) {
    return CeilDiv(loop.size, loop.tile);
  };
  const int64_t pick_tiles = tiles_of(args.picks);
  const int64_t repeat_tiles = tiles_of(args.repeats);
  const int64_t run_tiles = tiles_of(args.run);
  const Interval share =
      task.Share(pick_tiles * repeat_tiles * run_tiles * args.nest.count);
  SliceOffsets offsets;
  for (int64_t item = share.begin; item < share.end; ++item) {
    int64_t rest = item;
    // Cuts a loop down to the item's tile, and returns where that begins.
    const auto cut = [&rest](GatherLoop& loop, int64_t tiles) -> int64_t {
      if (tiles == 1) return 0;
      const int64_t first = rest % tiles * loop.tile;
      rest /= tiles;
      loop.size = Min(loop.tile, loop.size - first);
      return first;
    };
    GatherTile<T> tile = {.offsets = offsets.data(),
                          .run = args.run,
                          .picks = args.picks,
                          .repeats = args.repeats};
    const int64_t pick = cut(tile.picks, pick_tiles);
    const int64_t repeat = cut(tile.repeats, repeat_tiles);
    const int64_t element = cut(tile.run, run_tiles);
    const Cursor<kGatherOperands> outer(args.nest, args.nest.rank, 0, rest);
    const auto* indices = static_cast<const typename C::Index*>(args.indices) +
                          outer[kGatherIndices] + pick * tile.picks.step;
    if (!offsets.Resolve(args, indices, tile.picks.size)) return;
    tile.output = static_cast<T*>(args.output) + outer[kGatherOutput] +
                  pick * tile.picks.output_step +
                  repeat * tile.repeats.output_step +
                  element * tile.run.output_step;
    tile.input = static_cast<const T*>(args.input) + outer[kGatherInput] +
                 repeat * tile.repeats.step + element * tile.run.step;
    GatherBy<C>(args.method, tile);
  }
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_GATHER_H_
