// The matrix product engine, for any strides and dtypes.

#ifndef SHAPEJIT_OPS_MATMUL_H_
#define SHAPEJIT_OPS_MATMUL_H_

#include <cstdint>
#include <optional>

#include "base/dtype.h"
#include "base/status.h"
#include "ops/call.h"
#include "ops/launch.h"
#include "ops/lowering.h"

namespace sj {

// What a product of this dtype is summed and scaled in.
DType MatmulTotalDType(DType dtype);

// output = beta * addend + alpha * (sum over t of left[t] @ right[t]), with the
// tensors promoted to the output's dtype and the result rounded once.
class Matmul {
 public:
  struct Operands {
    Operand left;    // [terms, rows, depth]
    Operand right;   // [terms, depth, columns]
    Operand addend;  // Broadcasts to the output, and may be the same elements.
    Operand output;  // [rows, columns]
    // Elements of MatmulTotalDType. If beta is 0, the addend is not read.
    uint64_t alpha;
    uint64_t beta;
  };

  Matmul(Lowering& lowering, Operands operands);

  absl::Status operator()(Launch& launch) const;

 private:
  Operands operands_;
  SizeId workers_;  // How many CPU tasks or GPU blocks the work is worth.
  bool may_cut_contraction_;
  Operand partials_;
  std::optional<Operand> buffers_;  // On a CPU.
  KernelSet kernels_;
};

}  // namespace sj

#endif  // SHAPEJIT_OPS_MATMUL_H_
