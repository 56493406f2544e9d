// sum, mean and max. common/row_args.h has the Config.

#ifndef SHAPEJIT_TEMPLATES_GPU_REDUCE_ROWS_H_
#define SHAPEJIT_TEMPLATES_GPU_REDUCE_ROWS_H_

#include "templates/gpu/row_team.h"

namespace sj::kernel {

template <typename C>
SJ_INLINE void ReduceRows(const RowArgs& args) {
  using T = typename C::Total;
  using Reduce = typename C::Method::Reduce;
  const Tiling& tiling = args.tiling;
  const Extent& whole = tiling.whole;
  const Extent own = PlaceInTile(tiling);
  const auto* const earlier = static_cast<const T*>(args.earlier);

#pragma unroll 1
  for (int64_t number = BlockIndex(); number < tiling.count();
       number += BlockCount()) {
    const RowTile tile = TileAt(tiling, number);
    const int64_t outer = tile.first.outer + own.outer;
    const int64_t inner = tile.first.inner + own.inner;
    const bool has_row = outer < whole.outer && inner < whole.inner;
    T total = Reduce::template Neutral<T>();
#pragma unroll 1
    for (int64_t i = own.length; has_row && i < tile.size.length;
         i += tiling.step) {
      const int64_t position =
          (outer * whole.length + tile.first.length + i) * whole.inner + inner;
      total = Reduce::Apply(total, earlier != nullptr
                                       ? earlier[position]
                                       : LoadTotal<C>(args, position));
    }
    total = ReduceTeam<Reduce>(tiling, total);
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
