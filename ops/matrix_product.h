// The engine of matmul and addbmm, for any strides and dtypes.

#ifndef SHAPEJIT_OPS_MATRIX_PRODUCT_H_
#define SHAPEJIT_OPS_MATRIX_PRODUCT_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "base/dtype.h"
#include "base/status.h"
#include "ops/call.h"
#include "ops/launch.h"
#include "ops/lowering.h"
#include "templates/common/matmul_args.h"

namespace sj {

// Writes left @ right to a node's output, through its epilogue. Leading dims
// broadcast, and a 1-D factor is a row on the left and a column on the right.
//
// The order of a sum depends on the sizes and the device, but not on layouts,
// on the epilogue or on whether a factor is constant.
class MatrixProduct {
 public:
  // Makes it beta * addend + alpha * (the sum over t of left[t] @ right[t]),
  // rounded once.
  struct Sum {
    Operand addend;  // Broadcasts to the output, and may be the same elements.
    // Elements of TotalDType. If beta is 0, the addend does not count.
    uint64_t alpha;
    uint64_t beta;
  };

  // What a product of this dtype is summed and scaled in.
  static DType TotalDType(DType dtype);

  MatrixProduct(Lowering& lowering, Operand left, Operand right,
                std::optional<Sum> sum = {});

  absl::Status operator()(Launch& launch) const;

 private:
  struct CpuMemory {
    Operand buffers;
    Operand claims;
    std::optional<Operand> packed;
  };

  KernelSpec Spec(const Lowering& lowering) const;
  void PackAtPrepareTime(Lowering& lowering, DType total);
  // The arguments that say where the tensors are.
  kernel::MatmulArgs Describe(const Launch& launch) const;
  // How many neighbouring rows have the same right factor, going by shapes.
  int64_t SharingRows(const Launch& launch) const;
  absl::Status RunOnCpu(Launch& launch, kernel::MatmulArgs& args) const;
  absl::Status RunOnGpu(Launch& launch, kernel::MatmulArgs& args) const;

  Operand left_;
  Operand right_;
  std::optional<Sum> sum_;
  // The output, and then the epilogue's inputs.
  std::vector<Operand> results_;
  SizeId workers_;  // How many CPU tasks or GPU blocks the work is worth.
  bool deterministic_;
  Operand partials_;
  Operand spans_;
  std::optional<CpuMemory> cpu_;
  KernelSet kernels_;
};

}  // namespace sj

#endif  // SHAPEJIT_OPS_MATRIX_PRODUCT_H_
