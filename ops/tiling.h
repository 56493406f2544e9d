// Chooses the tiles in which a CPU does elementwise work.

#ifndef SHAPEJIT_OPS_TILING_H_
#define SHAPEJIT_OPS_TILING_H_

#include <cstdint>

#include "templates/common/map_args.h"
#include "templates/common/nest.h"

namespace sj {

// Operand 0 of the nest is the output. `element_bytes` is the size of the
// widest operand's dtype. See templates/cpu/tiles.h for what is done with a
// tile.
kernel::Tiling ChooseTiling(const kernel::Nest& nest, int operands,
                            int element_bytes, int64_t tasks);

}  // namespace sj

#endif  // SHAPEJIT_OPS_TILING_H_
