// Nearest-neighbour resizing, row by row. A row copies or repeats a run of the
// input if it can, and otherwise follows a table that all rows share.
// common/upsample_args.h has the Config.

#ifndef SHAPEJIT_TEMPLATES_CPU_UPSAMPLE_H_
#define SHAPEJIT_TEMPLATES_CPU_UPSAMPLE_H_

#include "templates/common/upsample_args.h"
#include "templates/cpu/task.h"
#include "templates/cpu/writer.h"

namespace sj::kernel {

// Rows are cut into tiles, whose table fits the first-level cache.
constexpr int64_t kUpsampleTile = 5 * kWriterBlock;

// A position in loops `first` and beyond, with both tensors' offsets there.
class UpsampleCursor {
 public:
  SJ_INLINE UpsampleCursor(const UpsampleLoop* first, const UpsampleLoop* end,
                           int64_t position)
      : loops_(first), rank_(end - first) {
    for (int loop = 0; loop < rank_; ++loop) {
      coordinates_[loop] = source_offsets_[loop] = 0;
      MoveTo(loop, position % loops_[loop].size);
      position /= loops_[loop].size;
    }
  }

  SJ_INLINE int64_t offset() const { return offset_; }
  SJ_INLINE int64_t source_offset() const { return source_offset_; }

  SJ_INLINE void Advance() {
    for (int loop = 0; loop < rank_; ++loop) {
      const int64_t next = coordinates_[loop] + 1;
      const bool wraps = next == loops_[loop].size;
      MoveTo(loop, wraps ? 0 : next);
      if (!wraps) return;
    }
  }

 private:
  SJ_INLINE void MoveTo(int loop, int64_t coordinate) {
    const int64_t source = loops_[loop].SourceOffset(coordinate);
    offset_ += (coordinate - coordinates_[loop]) * loops_[loop].stride;
    source_offset_ += source - source_offsets_[loop];
    coordinates_[loop] = coordinate;
    source_offsets_[loop] = source;
  }

  const UpsampleLoop* loops_;
  int rank_;
  int64_t coordinates_[kMaxUpsampleRank];
  int64_t source_offsets_[kMaxUpsampleRank];
  int64_t offset_ = 0;
  int64_t source_offset_ = 0;
};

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
#pragma clang loop vectorize(disable) unroll_count(4)
  for (int64_t i = 0; i < count; ++i) out[i * stride] = row[table[i]];
}

template <typename C>
void Upsample(const UpsampleArgs& shared_args, Task task) {
  using T = typename C::Element;
  const UpsampleArgs args = shared_args;  // No store can alias a copy.
  const UpsampleLoop* const loops = args.loops;
  const int64_t stride = loops[0].stride;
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
          return GatherRun(to, 1, in, table + first, n);
      }
    });
  };

  // All rows of one tile come before those of the next, and reuse its table.
  const Interval share = task.Share(CeilDiv(width, kUpsampleTile) * rows);
  for (int64_t item = share.begin; item < share.end;) {
    const int64_t tile = item / rows;
    const Interval columns = {tile * kUpsampleTile,
                              Min((tile + 1) * kUpsampleTile, width)};
    UpsampleCursor column(loops, row_loops, columns.begin);
    for (int64_t i = 0; repeats == 0 && i < columns.size(); ++i) {
      table[i] = column.source_offset();
      column.Advance();
    }
    UpsampleCursor row(row_loops, loops + args.rank, item % rows);
    for (const int64_t end = Min((tile + 1) * rows, share.end); item < end;
         ++item, row.Advance()) {
      write_row(
          static_cast<T*>(args.output) + row.offset() + columns.begin * stride,
          static_cast<const T*>(args.input) + row.source_offset(), columns);
    }
  }
  writer.Finish();
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_UPSAMPLE_H_
