// sum, mean and max. common/row_args.h has the Config.
//
// Each step of a tile is one block of neighbouring positions, which is combined
// into a block of totals. So the vectors lie along the rows, across them or
// both, as the shape has it. The totals are folded at the end.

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

// Folds totals of this size along their length, to [outer, inner] in place.
template <typename Reduce, typename T>
SJ_INLINE void FoldTotals(T* totals, Extent size) {
  if (size.length == 1) return;
  for (int64_t i = 0; i < size.outer; ++i) {
    T* const own = totals + i * size.length * size.inner;
    if (size.inner == 1) {
      totals[i] = FoldRow<Reduce>(own, size.length, [](auto x) { return x; });
      continue;
    }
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
  alignas(kLineBytes) T totals[kRowBlock + kLanesOf<T>];
  alignas(kLineBytes) T buffer[kRowBlock];

  const Interval share = task.Share(tiling.count());
  for (int64_t number = share.begin; number < share.end; ++number) {
    const auto [first, size, segment] = TileAt(tiling, number);
    const int64_t width = size.outer * size.inner;
    Fill(totals, Reduce::template Neutral<T>(),
         width * tiling.step + kLanesOf<T>);
    for (int64_t done = 0; done < size.length; done += tiling.step) {
      const int64_t position =
          (first.outer * whole.length + first.length + done) * whole.inner +
          first.inner;
      const int64_t count = width * Min(tiling.step, size.length - done);
      const T* const terms =
          args.earlier != nullptr
              ? static_cast<const T*>(args.earlier) + position
              : source.Read(position, count, buffer);
      CombineInto<Reduce>(totals, terms, count);
    }
    FoldTotals<Reduce>(totals, {size.outer, tiling.step, size.inner});

    const int64_t position =
        (first.outer * tiling.tiles.length + segment) * whole.inner +
        first.inner;
    if (args.partials != nullptr) {
      __builtin_memcpy(static_cast<T*>(args.partials) + position, totals,
                       width * sizeof(T));
    } else {
      sink.Store(position, width, totals);
    }
  }
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_REDUCE_ROWS_H_
