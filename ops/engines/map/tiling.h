// Chooses the tiles in which a CPU does elementwise work.

#ifndef SHAPEJIT_OPS_ENGINES_MAP_TILING_H_
#define SHAPEJIT_OPS_ENGINES_MAP_TILING_H_

#include <cstdint>

#include "templates/common/map_args.h"

namespace sj {

struct TiledWork {
  int element_bytes;  // Of the widest.
  int64_t tasks;
  bool is_copy;
};

// See templates/cpu/tiles.h for what is done with a tile.
kernel::MapTiling ChooseTiling(const kernel::MapNest& nest,
                               const TiledWork& work);

}  // namespace sj

#endif  // SHAPEJIT_OPS_ENGINES_MAP_TILING_H_
