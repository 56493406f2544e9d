// How a matrix product is cut into blocks, and which kernel computes those.

#ifndef SHAPEJIT_OPS_ENGINES_PRODUCT_MATMUL_GEOMETRY_H_
#define SHAPEJIT_OPS_ENGINES_PRODUCT_MATMUL_GEOMETRY_H_

#include <cstdint>

#include "shape/arithmetic.h"
#include "templates/common/matmul_args.h"

namespace sj {

// A GPU's kernels, in the order of their KernelSpec.
enum MatmulKernel : uint8_t { kMatmul, kMatmulCombine };

// How a CPU multiplies: matrix by matrix, matrix by a few vectors, or with
// little depth. templates/cpu/product/ has the kernels.
enum class ProductMethod : uint8_t { kBlocked, kThin, kShallow };
inline constexpr int kProductMethods = 3;

// A block of the blocked method has many rows, over which to spread the cost of
// packing or decoding. Without that cost it has few, which stay in the
// second-level cache for the next block.
inline constexpr int64_t kMatmulMaxBlockRows = 528;
inline constexpr int64_t kMatmulMaxPackedBlockRows = 72;
// Below this, a block would spend more on packing than on multiplying.
inline constexpr int64_t kMatmulSmallSide = kernel::kMatmulGpuSide;

// The most parts of the thin method, and the most partial sums in all.
inline constexpr int64_t kThinParts = 64;
inline constexpr int64_t kThinPartials = 16384;

// It cuts each term into stretches of its own, and adds those in f64.
inline constexpr int64_t kThinMostDepth = 2048 + kernel::kThinLeastDepth;

// The stretches of a term. The last takes what is left.
struct ThinStretches {
  explicit ThinStretches(int64_t depth);

  int64_t length;
  int64_t count = 1;
};

// Where the thin method keeps things in a task's buffer, counted in totals, for
// blocks of so many sums and stretches of so many positions. Size is an integer
// or a dim.
template <typename Size>
struct ThinBuffer {
  // After the long totals, which come first.
  Size Sums() const { return sums * 2; }
  Size Vectors() const { return sums * 3; }
  Size Lines() const {
    return Vectors() +
           (positions + kernel::kThinPadding) * kernel::kThinCopiedLines;
  }
  Size Hands() const { return Lines() + positions * kernel::kThinCopiedLines; }
  // There is a hand of so many sums for each lane of the widest vector, and its
  // rows are padded.
  Size End(const Size& hand) const {
    return Hands() +
           (hand + kernel::kThinRows * kernel::kMatmulColumnGranule) * 16;
  }

  Size sums;
  Size positions;
};

// Whether a constant right factor is to be packed. A smaller one would be
// mostly padding, or meet the shallow method, which has no use for that.
bool IsWorthPacking(int64_t depth, int64_t columns);

// Folds batch dims into the rows and into each other where it can, and drops
// those of size 1.
void FoldBatch(kernel::MatmulArgs& args);

struct MatmulTasks {
  int64_t count;
  int64_t total_bytes;  // The size of one sum.
  bool deterministic;   // Whether the count must not change the parts.
  bool decodes;         // Whether a blocked one widens a packed factor first.
  bool may_swap;  // Whether the blocked kernel takes the factors in either
                  // order.
};

// `rows` counts all that share one right factor, going by the shapes: the bits
// of a sum must not depend on strides, as MatmulArgs::rows does.
ProductMethod ChooseProductMethod(int64_t rows, int64_t depth, int64_t length,
                                  int64_t columns);

struct ProductBounds {
  Range rows;
  Range depth;
  Range columns;
  bool has_terms;  // Whether the length may differ from the depth.
};

// False only if no product within the bounds gets this method, unless its
// contraction is empty. Narrower bounds never make it true, so the kernels that
// are precompiled for a type serve all of its sizes.
bool MayChoose(ProductMethod method, const ProductBounds& bounds);

// Chooses a CPU's method, blocks and parts, and may transpose the product.
ProductMethod CutMatmul(int64_t rows, MatmulTasks tasks,
                        kernel::MatmulArgs& args);

// Counted through the parts and the batch.
int64_t MatmulBlocks(const kernel::MatmulArgs& args);

}  // namespace sj

#endif  // SHAPEJIT_OPS_ENGINES_PRODUCT_MATMUL_GEOMETRY_H_
