// Goes through the inputs of an elementwise kernel that has no output;
// common/map_args.h has the Config.

#ifndef SHAPEJIT_TEMPLATES_CPU_INPUT_BLOCKS_H_
#define SHAPEJIT_TEMPLATES_CPU_INPUT_BLOCKS_H_

#include "templates/common/map_args.h"
#include "templates/cpu/prefetch.h"
#include "templates/cpu/task.h"
#include "templates/cpu/tiles.h"

namespace sj::kernel {

// Short enough that one block's loads overlap the last one's arithmetic.
constexpr int64_t kMapBlockBytes = 1024;

template <typename C, typename Visit, int... kInput>
SJ_INLINE void VisitInputBlocks(const Tile& tile, Visit& visit,
                                Indices<kInput...> /*inputs*/) {
  constexpr int64_t kBlock = kMapBlockBytes / kMapWidest<C>;
  for (int64_t row = 0; row < tile.size.rows; ++row) {
    [&](auto... in) __attribute__((always_inline)) {
      for (int64_t i = 0; i < tile.size.columns; i += kBlock) {
        const int64_t count = Min(kBlock, tile.size.columns - i);
        (PrefetchAhead(in.From(i), count & in.mask), ...);
        visit(count, in.From(i)...);
      }
    }(tile.operands[kMapOutputs<C> + kInput]
          .template Row<const At<typename C::Inputs, kInput>>(row)...);
  }
}

// Calls visit(count, a pointer for each input) for each block of this task's
// share.
template <typename C, typename Visit>
SJ_INLINE void ForEachInputBlock(const MapArgs& args, Task task, Visit visit) {
  const auto visit_tile = [](const Tile& tile, void* context) {
    VisitInputBlocks<C>(tile, *static_cast<Visit*>(context),
                        IndicesBelow<C::Inputs::kSize>());
  };
  sj_visit_tiles(args, task,
                 {visit_tile, &visit, kMapBlockBytes / kMapWidest<C>,
                  /*stores=*/false});
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_INPUT_BLOCKS_H_
