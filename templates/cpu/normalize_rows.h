// softmax, layer_norm and rms_norm. common/row_args.h has the Config.
//
// A tile is a block of short rows, or one longer row or a segment of it. It is
// computed into a buffer once, and stays in the first cache until it is stored.

#ifndef SHAPEJIT_TEMPLATES_CPU_NORMALIZE_ROWS_H_
#define SHAPEJIT_TEMPLATES_CPU_NORMALIZE_ROWS_H_

#include "templates/cpu/fold.h"
#include "templates/cpu/row_ends.h"
#include "templates/cpu/task.h"

namespace sj::kernel {

template <typename C>
void NormalizeRows(const RowArgs& args, Task task) {
  using T = typename C::Total;
  using Method = typename C::Method;
  const Tiling& tiling = args.tiling;
  const auto epsilon = static_cast<T>(args.epsilon);
  const auto* const merged = static_cast<const Statistics<T>*>(args.earlier);
  auto* const partials = static_cast<Statistics<T>*>(args.partials);
  RowSource<C> source(args);
  RowSink<C> sink(args);
  alignas(kLineBytes) T elements[kHeldRowBytes / sizeof(T) + kLanesOf<T>];
  // An update runs on into the next row, which must not be one still to be
  // read.
  T* const results = elements + (tiling.tile.outer > 1 ? 3 * kRowBlock / 2 : 0);

  const Interval share = task.Share(tiling.count());
  for (int64_t number = share.begin; number < share.end; ++number) {
    const auto [first, size, segment] = TileAt(tiling, number);
    const int64_t position = first.outer * tiling.whole.length + first.length;
    const int64_t count = size.outer * size.length;
    for (int64_t i = 0; i < count; i += kRowBlock) {
      source.Load(position + i, Min(kRowBlock, count - i), elements + i);
    }
    __builtin_memset(elements + count, 0, kVectorBytes);

    for (int64_t i = 0; i < count; i += size.length) {
      BufferedRow<T> row(elements + i, results + i, size.length);
      const Statistics<T> own = Method::Measure(row);
      if (partials != nullptr) {
        partials[number] = own;
      } else {
        Method::Normalize(row, merged != nullptr ? merged[number] : own,
                          epsilon);
      }
    }
    if (partials != nullptr) continue;
    for (int64_t i = 0; i < count; i += kRowBlock) {
      sink.Store(position + i, Min(kRowBlock, count - i), results + i);
    }
  }
}

template <typename C>
void MergeSegments(const RowArgs& args, Task task) {
  const Interval rows = task.Share(args.tiling.whole.outer);
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    C::Method::Merge(Segments<typename C::Total>(args, row));
  }
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_NORMALIZE_ROWS_H_
