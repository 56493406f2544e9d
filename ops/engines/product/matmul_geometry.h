// How a matrix product is cut into blocks, and which kernel computes those.

#ifndef SHAPEJIT_OPS_ENGINES_PRODUCT_MATMUL_GEOMETRY_H_
#define SHAPEJIT_OPS_ENGINES_PRODUCT_MATMUL_GEOMETRY_H_

#include <cstdint>

#include "templates/common/matmul_args.h"

namespace sj {

// In the order of their KernelSpec. A GPU has the first two.
enum MatmulKernel : uint8_t {
  kMatmul,
  kMatmulCombine,
  kMatmulThin,
  kMatmulShallow,
};

// A block of kMatmul on a CPU has many rows, over which to spread the cost of
// packing. Without that cost it has few, which stay in the second-level cache
// for the next block.
inline constexpr int64_t kMatmulMaxBlockRows = 528;
inline constexpr int64_t kMatmulMaxPrepackedBlockRows = 72;
// Below this, a block would spend more on packing than on multiplying.
inline constexpr int64_t kMatmulSmallSide = kernel::kMatmulGpuSide;

// The most parts of kMatmulThin, and the most partial sums in all.
inline constexpr int64_t kThinParts = 64;
inline constexpr int64_t kThinPartials = 16384;

// Whether a constant right factor is to be packed. A smaller one would be
// mostly padding, or meet kMatmulShallow, which has no use for that.
bool IsWorthPacking(int64_t depth, int64_t columns);

// Folds batch dims into the rows and into each other where it can, and drops
// those of size 1.
void FoldBatch(kernel::MatmulArgs& args);

struct MatmulTasks {
  int64_t count;
  int64_t total_bytes;  // The size of one sum.
  bool deterministic;   // Whether the count must not change the parts.
};

// Chooses a CPU's kernel, blocks and parts, and may transpose the product.
// `rows` counts all that share one right factor, going by the shapes: the bits
// of a sum must not depend on strides, as args.rows does.
MatmulKernel CutMatmul(int64_t rows, MatmulTasks tasks,
                       kernel::MatmulArgs& args);

// Counted through the parts and the batch.
int64_t MatmulBlocks(const kernel::MatmulArgs& args);

}  // namespace sj

#endif  // SHAPEJIT_OPS_ENGINES_PRODUCT_MATMUL_GEOMETRY_H_
