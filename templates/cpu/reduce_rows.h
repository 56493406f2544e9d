// sum, mean and max. common/row_args.h has the Config.
//
// Each step of a tile is one block of neighbouring positions. Where no inner
// dim lies between a row's elements, vectors run along the row. Otherwise they
// run across rows: blocks are combined as they are, and folded at the tile's
// end.

#ifndef SHAPEJIT_TEMPLATES_CPU_REDUCE_ROWS_H_
#define SHAPEJIT_TEMPLATES_CPU_REDUCE_ROWS_H_

#include "templates/cpu/fold.h"
#include "templates/cpu/row_ends.h"
#include "templates/cpu/task.h"

namespace sj::kernel {

template <typename Reduce, typename T>
SJ_INLINE void CombineInto(T* __restrict totals, const T* __restrict terms,
                           int64_t count) {
#pragma clang loop vectorize_width(kLanesOf<T>) interleave_count(2)
  for (int64_t i = 0; i < count; ++i) {
    totals[i] = Reduce::Apply(totals[i], terms[i]);
  }
}

// Combines each of `rows` rows of `terms` into its total. `buffer` has room for
// them and a vector more.
template <typename Reduce, typename T>
SJ_INLINE void CombineRows(T* totals, const T* terms, int64_t rows,
                           int64_t length, T* buffer) {
  if (length % kLanesOf<T> != 0 && terms != buffer) {
    __builtin_memcpy(buffer, terms, rows * length * sizeof(T));
    terms = buffer;
  }
  for (int64_t i = 0; i < rows; ++i) {
    totals[i] = Reduce::Apply(
        totals[i], FoldRow<Reduce>(terms + i * length, length, Itself()));
  }
}

// Folds totals of this size by halves, to [outer, inner] in place.
template <typename Reduce, typename T>
SJ_INLINE void FoldColumns(T* totals, Extent size) {
  if (size.length == 1) return;
  for (int64_t i = 0; i < size.outer; ++i) {
    T* const own = totals + i * size.length * size.inner;
    for (int64_t left = size.length; left > 1; left -= left / 2) {
      CombineInto<Reduce>(own, own + (left - left / 2) * size.inner,
                          left / 2 * size.inner);
    }
    __builtin_memmove(totals + i * size.inner, own, size.inner * sizeof(T));
  }
}

template <typename C>
void ReduceRows(const RowArgs& args, Task task) {
  using T = typename C::Total;
  using Reduce = typename C::Method::Reduce;
  const Tiling& tiling = args.tiling;
  const Extent& whole = tiling.whole;
  RowSource<C> source(args);
  RowSink<C> sink(args);
  alignas(kLineBytes) T totals[kRowBlock];
  alignas(kLineBytes) T buffer[kRowBlock + kLanesOf<T>];
  const bool along = whole.inner == 1;
  const int64_t totals_per_row = along ? 1 : tiling.step;

  const Interval share = task.Share(tiling.count());
  for (int64_t number = share.begin; number < share.end; ++number) {
    const auto [first, size, segment] = TileAt(tiling, number);
    const int64_t rows = size.outer * size.inner;
    Fill(totals, Reduce::template Neutral<T>(), rows * totals_per_row);
    for (int64_t done = 0; done < size.length; done += tiling.step) {
      const int64_t position =
          (first.outer * whole.length + first.length + done) * whole.inner +
          first.inner;
      const int64_t length = Min(tiling.step, size.length - done);
      const T* const terms =
          args.earlier != nullptr
              ? static_cast<const T*>(args.earlier) + position
              : source.Read(position, rows * length, buffer);
      if (along) {
        CombineRows<Reduce>(totals, terms, rows, length, buffer);
      } else {
        CombineInto<Reduce>(totals, terms, rows * length);
      }
    }
    FoldColumns<Reduce>(totals, {size.outer, totals_per_row, size.inner});

    const int64_t position =
        (first.outer * tiling.tiles.length + segment) * whole.inner +
        first.inner;
    if (args.partials != nullptr) {
      __builtin_memcpy(static_cast<T*>(args.partials) + position, totals,
                       rows * sizeof(T));
    } else {
      sink.Store(position, rows, totals);
    }
  }
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_REDUCE_ROWS_H_
