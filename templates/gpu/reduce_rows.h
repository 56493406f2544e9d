// sum, mean and max. common/row_args.h has the Config.

#ifndef SHAPEJIT_TEMPLATES_GPU_REDUCE_ROWS_H_
#define SHAPEJIT_TEMPLATES_GPU_REDUCE_ROWS_H_

#include "templates/gpu/row_team.h"

namespace sj::kernel {

// Combines f of `length` terms of a row, from `place` on. Every thread of the
// block calls this, and gets the result of its team.
template <typename C, typename Function, typename T = typename C::Total>
SJ_INLINE T ReduceSegment(const RowArgs& args, Extent place, int64_t length,
                          Function f) {
  using Reduce = typename C::Method::Reduce;
  const Tiling& tiling = args.tiling;
  const auto* const earlier = static_cast<const T*>(args.earlier.source.data);
  T total = Reduce::template Neutral<T>();
  const auto take = [&](int /*i*/, T x) { total = Reduce::Apply(total, f(x)); };
#pragma unroll 1
  for (int64_t first = PlaceInTile(tiling).length * C::kRun; first < length;
       first += tiling.step * C::kRun) {
    // Runs are longer than 1 only if nothing is inner.
    const int64_t position =
        tiling.PositionOf(place) + first * tiling.whole.inner;
    const auto count = static_cast<int>(Min<int64_t>(length - first, C::kRun));
    if (earlier == nullptr) {
      LoadTotals<C>(args, position, count, take);
    } else {
      for (int i = 0; i < count; ++i) take(i, earlier[position + i]);
    }
  }
  return ReduceTeam<Reduce>(tiling, total);
}

template <typename C>
SJ_INLINE void ReduceRows(const RowArgs& args) {
  using T = typename C::Total;
  const Tiling& tiling = args.tiling;
  const Extent& whole = tiling.whole;
  const Extent own = PlaceInTile(tiling);

#pragma unroll 1
  for (int64_t number = BlockIndex(); number < tiling.count();
       number += BlockCount()) {
    const RowTile tile = TileAt(tiling, number);
    const int64_t outer = tile.first.outer + own.outer;
    const int64_t inner = tile.first.inner + own.inner;
    const bool has_row = outer < whole.outer && inner < whole.inner;
    const Extent place = {outer, tile.first.length, inner};
    const int64_t length = has_row ? tile.size.length : 0;
    T total = ReduceSegment<C>(args, place, length, [](T x) { return x; });
    if constexpr (kSame<typename C::Method, RowMean>) {
      auto divisor = static_cast<T>(args.divisor);
      const bool overflowed = !RowMean::IsFinite(total);
      if (AnyInBlock(overflowed)) {
        const T shrunk = ReduceSegment<C>(
            args, place, length, [](T x) { return x * RowMean::kShrink; });
        if (overflowed) {
          total = shrunk;
          divisor *= RowMean::kShrink;
        }
      }
      total /= divisor;
    }
    if (!has_row || own.length != 0) continue;

    const int64_t position =
        (outer * tiling.tiles.length + tile.segment) * whole.inner + inner;
    if (args.partials != nullptr) {
      static_cast<T*>(args.partials)[position] = total;
    } else {
      StoreTotal<C>(args, position, total);
    }
  }
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_REDUCE_ROWS_H_
