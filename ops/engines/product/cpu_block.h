// A CPU's matrix product while it runs, and the blocks that it is cut into.

#ifndef SHAPEJIT_OPS_ENGINES_PRODUCT_CPU_BLOCK_H_
#define SHAPEJIT_OPS_ENGINES_PRODUCT_CPU_BLOCK_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "ops/core/launch.h"
#include "ops/engines/product/matmul_geometry.h"
#include "ops/engines/product/weight_format.h"
#include "templates/common/matmul_args.h"
#include "templates/cpu/share.h"

namespace sj {

// How many of a task's blocks have been taken. It has a cache line to itself.
struct BlockClaim {
  int64_t taken;
  int64_t unused[7];
};

// What all the tasks share.
struct ProductRun {
  // On a CPU, a launch of one task is a call on this thread, and cannot fail.
  template <typename Job>
  void RunHere(KernelSet::Id kernel, const Job& job) const {
    launch.Run(kernel, {1}, job).IgnoreError();
  }

  Launch& launch;
  const kernel::MatmulArgs& args;
  ProductMethod method;
  KernelSet::Id multiply;  // Not used if the contraction is empty.
  // Absent if the sums are the output's elements as they are.
  std::optional<KernelSet::Id> finish;
  DType total;
  std::array<uint8_t, kernel::kMatmulMaxTensors> element_bytes;
  const WeightFormat* format;  // Null unless the right factor is packed.
  int64_t panel_bytes;
  // For each task, `buffer_bytes`. The blocked method has [block_rows,
  // block_columns] totals there, and then a stretch of the right factor unless
  // that is read in place. The thin method has a ThinBuffer.
  std::byte* buffers;
  int64_t buffer_bytes;
  BlockClaim* claims;  // Zeros, one for each task.
};

// What a task computes at once.
struct ProductBlock {
  int64_t part;
  int64_t batch;  // The index of the first of the `items`.
  int64_t items;
  kernel::Interval rows;
  kernel::Interval columns;
  // For each tensor of the first item, the first row and column that it has of
  // the block. The factors are at position 0.
  std::array<std::byte*, kernel::kMatmulMaxTensors> corners;
};

// Computes the blocks that this task can claim.
void ComputeBlocks(const ProductRun& run, kernel::Task task);
// Adds up the parts, once all are computed, and writes the output.
void CombineParts(const ProductRun& run);

// Writes the output of a block, given the sums of these of its rows, counted
// from its top, in each item.
void StoreSums(const ProductRun& run, const ProductBlock& block,
               kernel::Interval rows, const std::byte* sums, int64_t pitch);

}  // namespace sj

#endif  // SHAPEJIT_OPS_ENGINES_PRODUCT_CPU_BLOCK_H_
