// Nearest-neighbour resizing, row by row. A row copies or repeats a run of the
// input if it can, and otherwise follows a table that all rows share, of
// shuffles or of single elements. common/upsample_args.h has the Config.

#ifndef SHAPEJIT_TEMPLATES_CPU_UPSAMPLE_H_
#define SHAPEJIT_TEMPLATES_CPU_UPSAMPLE_H_

#include "templates/common/upsample_args.h"
#include "templates/cpu/copy_run.h"
#include "templates/cpu/prefetch.h"
#include "templates/cpu/task.h"
#include "templates/cpu/writer.h"

namespace sj::kernel {

// Rows are cut into tiles, whose table fits the first-level cache.
constexpr int64_t kUpsampleTile = 5 * kWriterBlock;
// From this many rows on, shuffles save more than it takes to list them.
constexpr int64_t kRowsWorthShuffles = 8;

// The offsets of both tensors at a position in some loops.
struct UpsampleOffsets {
  int64_t output = 0;
  int64_t source = 0;
};

SJ_OUTLINE inline UpsampleOffsets OffsetsAt(const UpsampleLoop* loop,
                                            const UpsampleLoop* end,
                                            int64_t position) {
  UpsampleOffsets offsets;
  for (; loop != end; position /= loop++->size) {
    offsets.output += position % loop->size * loop->stride;
    offsets.source += loop->SourceOffset(position % loop->size);
  }
  return offsets;
}

// Calls visit(offsets) for some positions in the loops from `first` to `end`.
template <typename Visit>
SJ_INLINE void ForEachPosition(const UpsampleLoop* first,
                               const UpsampleLoop* end, Interval positions,
                               Visit visit) {
  const UpsampleLoop loop = *first;  // No store can alias a copy.
  int64_t outer = positions.begin / loop.size;
  int64_t i = positions.begin % loop.size;
  for (int64_t left = positions.size(); left > 0; i = 0) {
    const UpsampleOffsets start = OffsetsAt(first + 1, end, outer++);
    const int64_t stop = Min(i + left, loop.size);
    left -= stop - i;
#pragma clang loop vectorize(disable)
    for (; i < stop; ++i) {
      visit(UpsampleOffsets{start.output + i * loop.stride,
                            start.source + loop.SourceOffset(i)});
    }
  }
}

// Columns first..first+count-1 of a row. Both are multiples of kRepeats.
template <int kRepeats, typename T>
SJ_INLINE void RepeatRun(T* __restrict out, const T* __restrict row,
                         uint64_t first, uint64_t count) {
#pragma clang loop interleave_count(1)
  for (uint64_t i = 0; i < count / kRepeats; ++i) {
#pragma unroll
    for (int copy = 0; copy < kRepeats; ++copy) {
      out[i * kRepeats + copy] = row[first / kRepeats + i];
    }
  }
}

template <typename T>
SJ_INLINE void GatherRun(T* __restrict out, int64_t stride, const T* row,
                         const int64_t* table, int64_t count) {
#pragma clang loop vectorize(disable)
  for (int64_t i = 0; i < count; ++i) out[i * stride] = row[table[i]];
}

// A tile's table, for runs of 16 bytes that each come from within 16 bytes of
// the input: one load and one shuffle make such a run.
template <typename T>
class ShuffleTable {
 public:
  // Returns false if some run's sources are too far apart.
  SJ_OUTLINE bool Build(const int64_t* sources, int64_t count) {
    if (!kWorthIt) return false;
    // No load may reach past the elements that the tile reads.
    int64_t last = sources[0];
#pragma clang loop vectorize(disable)
    for (int64_t i = 1; i < count; ++i) last = Max(last, sources[i]);
    if (last - sources[0] < kLanes - 1) return false;
    for (int64_t run = 0; run < count / kLanes; ++run) {
      const int64_t* const source = sources + run * kLanes;
      starts_[run] = Min(source[0], last - (kLanes - 1));
#pragma clang loop vectorize(disable)
      for (int lane = 0; lane < kLanes; ++lane) {
        const int64_t pick = source[lane] - starts_[run];
        if (!Interval{0, kLanes}.Contains(pick)) return false;
#pragma unroll
        for (int byte = 0; byte < kSize; ++byte) {
          picks_[run][lane * kSize + byte] = pick * kSize + byte;
        }
      }
    }
    return true;
  }

  // Makes the whole runs among `count` columns from `first`, which starts one.
  // Returns how many columns that is.
  SJ_INLINE int64_t Gather(T* out, const T* row, uint64_t first,
                           uint64_t count) const {
    const int64_t* const starts = starts_ + first / kLanes;
    const Bytes* const picks = picks_ + first / kLanes;
    constexpr int kLineRuns = kLineBytes / sizeof(Bytes);
    const auto gather = [&](uint64_t run) {
      Bytes bytes;
      __builtin_memcpy(&bytes, row + starts[run], sizeof(bytes));
      bytes = Shuffle(bytes, picks[run]);
      __builtin_memcpy(out + run * kLanes, &bytes, sizeof(bytes));
    };
    uint64_t run = 0;
    for (; run + kLineRuns <= count / kLanes; run += kLineRuns) {
      PrefetchAhead(row + starts[run]);
      PrefetchAhead(out + run * kLanes);
#pragma unroll
      for (int i = 0; i < kLineRuns; ++i) gather(run + i);
    }
    for (; run < count / kLanes; ++run) gather(run);
    return count - count % kLanes;
  }

 private:
  using Bytes = char __attribute__((vector_size(16)));
  static constexpr int kSize = sizeof(T);
  static constexpr int kLanes = sizeof(Bytes) / kSize;
  static constexpr bool kWorthIt = kLanes > 2;
  static constexpr int64_t kRuns = kWorthIt ? kUpsampleTile / kLanes : 1;

  static SJ_INLINE Bytes Shuffle(Bytes bytes, Bytes picks) {
#ifdef __SSSE3__
    return __builtin_ia32_pshufb128(bytes, picks);
#else
    return __builtin_shufflevector(bytes, picks);
#endif
  }

  int64_t starts_[kRuns];
  Bytes picks_[kRuns];
};

// For rows that are copies, such as the channels of a pixel. They are short, so
// loop 1 has a table.
template <typename T>
SJ_OUTLINE void CopyUpsampledRows(const UpsampleArgs& args, Task task) {
  const UpsampleLoop* const loops = args.loops;
  const int64_t width = loops[0].size;
  const int64_t stride = loops[1].stride;
  const int64_t tile_size =
      Min(Max<int64_t>((64 << 10) / sizeof(T) / width, 1), kUpsampleTile);
  const int64_t tiles = CeilDiv(loops[1].size, tile_size);
  const int64_t planes = args.count / width / loops[1].size;
  int64_t table[kUpsampleTile];
  const Interval share = task.Share(tiles * planes);
  for (int64_t item = share.begin; item < share.end;) {
    const int64_t tile = item / planes;
    const int64_t first = tile * tile_size;
    const int64_t rows = Min(tile_size, loops[1].size - first);
#pragma clang loop vectorize(disable)
    for (int64_t i = 0; i < rows; ++i) {
      table[i] = loops[1].SourceOffset(first + i);
    }
    const auto copy_rows = [&](UpsampleOffsets plane) {
      T* const out =
          static_cast<T*>(args.output) + plane.output + first * stride;
      const T* const in = static_cast<const T*>(args.input) + plane.source;
      for (int64_t i = 0; i < rows; ++i)
        CopyRun(out + i * stride, in + table[i], width);
    };
    const int64_t end = Min((tile + 1) * planes, share.end);
    ForEachPosition(loops + 2, loops + args.rank,
                    {item - tile * planes, end - tile * planes}, copy_rows);
    item = end;
  }
}

template <typename C>
void Upsample(const UpsampleArgs& shared_args, Task task) {
  using T = typename C::Element;
  const UpsampleArgs args = shared_args;  // No store can alias a copy.
  const UpsampleLoop* const loops = args.loops;
  const int64_t stride = loops[0].stride;
  // The shortest rows go faster by a table, and only long ones gain by
  // streaming.
  const int64_t row_bytes = loops[0].size * sizeof(T);
  if (stride == 1 && loops[0].source_stride == 1 && loops[0].repeats == 1 &&
      row_bytes >= 24 && (!args.stream || row_bytes < 4 * kLineBytes)) {
    return CopyUpsampledRows<T>(shared_args, task);
  }
  // A few channels are too short a row, so it takes in the next loop too.
  const bool joined =
      loops[0].size < 16 && loops[1].stride == loops[0].size * stride;
  const UpsampleLoop* const row_loops = loops + (joined ? 2 : 1);
  const int64_t width = loops[0].size * (joined ? loops[1].size : 1);
  const int64_t rows = args.count / width;
  const int repeats = !joined && stride == 1 && loops[0].source_stride == 1
                          ? loops[0].repeats
                          : 0;

  int64_t table[kUpsampleTile];
  ShuffleTable<T> shuffles;
  bool shuffled = false;
  Writer<T> writer(args.stream);
  const auto write_row = [&](T* out, const T* in, Interval columns) {
    if (stride != 1) return GatherRun(out, stride, in, table, columns.size());
    writer.Write(out, columns.size(), [&](T* to, int64_t first, int64_t n) {
      static_assert(kMaxUpsampleRepeats == 4);
      switch (repeats) {
        case 1:
          return RepeatRun<1>(to, in, columns.begin + first, n);
        case 2:
          return RepeatRun<2>(to, in, columns.begin + first, n);
        case 3:
          return RepeatRun<3>(to, in, columns.begin + first, n);
        case 4:
          return RepeatRun<4>(to, in, columns.begin + first, n);
        default:
          const int64_t done = shuffled ? shuffles.Gather(to, in, first, n) : 0;
          return GatherRun(to + done, 1, in, table + first + done, n - done);
      }
    });
  };

  // All rows of one tile come before those of the next, and reuse its table.
  const Interval share = task.Share(CeilDiv(width, kUpsampleTile) * rows);
  for (int64_t item = share.begin; item < share.end;) {
    const int64_t tile = item / rows;
    const Interval columns = {tile * kUpsampleTile,
                              Min((tile + 1) * kUpsampleTile, width)};
    if (repeats == 0) {
      int64_t* entry = table;
      ForEachPosition(loops, row_loops, columns, [&](UpsampleOffsets column) {
        *entry++ = column.source;
      });
    }
    const int64_t end = Min((tile + 1) * rows, share.end);
    shuffled = repeats == 0 && stride == 1 &&
               end - item >= kRowsWorthShuffles &&
               shuffles.Build(table, columns.size());
    const Interval tile_rows = {item - tile * rows, end - tile * rows};
    T* const output = static_cast<T*>(args.output) + columns.begin * stride;
    ForEachPosition(
        row_loops, loops + args.rank, tile_rows, [&](UpsampleOffsets row) {
          write_row(output + row.output,
                    static_cast<const T*>(args.input) + row.source, columns);
        });
    item = end;
  }
  writer.Finish();
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_UPSAMPLE_H_
