// What the library asks of the kernels of a CPU's matrix product.
//
// The library cuts a product into blocks and stretches, shares those among
// threads and finds every address, in ops/engines/product/. None of that gains
// from knowing the processor, so only the loops that multiply are compiled.
// They know nothing of the epilogue, which is a kernel of its own, and so all
// products of the same dtypes share them. Each job is a launch of one task.
//
// The kernels that multiply each sum in an order of their own, which does not
// depend on the blocks, the layouts or the packing. The library chooses among
// them by the sizes alone, so those decide the bits of a result.
//
// Their Config: the types Left and Right, which are promoted to the type
// Product; and for those that decode, the block of a weight format as Format.

#ifndef SHAPEJIT_TEMPLATES_CPU_PRODUCT_JOB_H_
#define SHAPEJIT_TEMPLATES_CPU_PRODUCT_JOB_H_

#include "templates/common/matmul_args.h"
#include "templates/cpu/share.h"

namespace sj::kernel {

// A stretch starts at a multiple of so many positions, in its term if it is
// thin, and so at the start of a weight format's block.
constexpr int kStretchGranule = 8;

// Asks for the sums of a block over a stretch of the contraction.
struct ProductJob {
  const MatmulArgs* args;  // For the strides, the depth and the flags.
  // Each is at the first position, and the block's first row or column.
  const void* left;
  const void* right;
  int64_t panel_bytes;  // If `right` is packed, from one panel to the next.
  int64_t items;
  int64_t rows;
  int64_t columns;
  int64_t length;
  void* sums;  // [items, rows, columns] totals.
};

// MatrixShallow may write so many bytes past the last sum.
constexpr int kShallowOverrun = 64;

// The stretch is within one term. ThinBuffer gives the size of each room.
struct MatrixVectorJob : ProductJob {
  void* vectors;
  void* lines;
  void* hands;
  bool streams;  // Whether packed weights are read once, and not worth caching.
};

// A block of a tensor that is used once its sums are known. Distances are in
// bytes.
struct ResultRows {
  uint64_t address;
  int64_t row_step;
  int64_t column_step;
};

// There is one item, and the rows of `sums` are args->block_columns apart.
struct MatrixMatrixJob : ProductJob {
  int64_t first_run;  // How many of the positions are in the first term.
  bool adds;          // If false, the sums are overwritten.
  void* panels;       // Room for the stretch of the right factor, as totals.
  int64_t stretch_bytes;  // If it is packed, what is read of each panel.
  // Where the next job is likely to start in a packed factor, if that is to be
  // prefetched. Null where the rows are so many that the left one is instead.
  const void* next_right;
  // If not null, the output itself, which may stand in for `sums`.
  void* output;
  // If not null, this is the last stretch. It takes each few rows of sums that
  // are not in the output already, while they are in the first-level cache.
  void (*store)(const void* context, Interval rows, const void* sums);
  const void* context;
  const ResultRows* results;
  int result_count;
};

// Asks FinishSums to apply the epilogue. Its Config: the types Product,
// Epilogue and Output as in matmul_args.h, and the flag kCostlyEpilogue.
struct FinishJob {
  // Rows of neighbouring elements, which are `pitch` elements apart.
  struct Rows {
    void* data;
    int64_t pitch;
  };

  int64_t rows;
  int64_t columns;
  uint64_t alpha;
  uint64_t beta;
  Rows sums;
  // The output, and then the epilogue's inputs.
  Rows results[kMatmulMaxTensors - kMatmulOutput];
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_PRODUCT_JOB_H_
