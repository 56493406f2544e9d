// A CPU's matrix product while it runs, and the blocks that it is cut into.

#ifndef SHAPEJIT_OPS_ENGINES_PRODUCT_CPU_BLOCK_H_
#define SHAPEJIT_OPS_ENGINES_PRODUCT_CPU_BLOCK_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "ops/core/launch.h"
#include "ops/engines/product/matmul_geometry.h"
#include "ops/engines/product/matrix_product.h"
#include "ops/engines/product/weight_format.h"
#include "templates/common/matmul_args.h"
#include "templates/cpu/share.h"

namespace sj {

// How many of a task's blocks have been taken. It has a cache line to itself.
struct BlockClaim {
  int64_t taken;
  int64_t unused[7];
};

// The size of an element of each of MatmulArgs::tensors.
using ElementBytes = std::array<uint8_t, kernel::kMatmulMaxTensors>;

// These give the members of a ProductRun that a plan fixes.
ElementBytes ElementBytesOf(const MatrixProduct& product);
std::optional<KernelSet::Id> AddFinishKernel(const MatrixProduct& product,
                                             Lowering& lowering);
Operand AddBlockClaims(const Dim& tasks, Lowering& lowering);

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
  ElementBytes element_bytes;
  const WeightFormat* format;  // Not null if the right factor is packed.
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

// Gives a task its own share of the blocks, and then what is left of the
// others', so that one that is late or slow holds nobody up. Neighbouring
// blocks have the same rows.
class BlockQueue {
 public:
  BlockQueue(const ProductRun& run, kernel::Task task);

  // Returns false if none is left.
  bool Take(ProductBlock& block);

 private:
  void Locate(int64_t index, ProductBlock& block) const;

  const ProductRun& run_;
  const kernel::Task task_;
  // How many blocks there are each way.
  const int64_t across_;
  const int64_t down_;
  const int64_t along_;  // The innermost batch dim.
  const int64_t lines_;  // The product of the others.
  const int64_t count_;
  int64_t owner_;  // The task whose share it is at.
  kernel::Interval share_;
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
