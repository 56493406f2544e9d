// The engine of quantized_matmul. It finds its tensors, and writes through its
// epilogue, as a MatrixProduct does.
//
// The order of a sum depends on the sizes and the device. It does not depend on
// layouts, on the epilogue, on the threads, or on whether weights are packed.

#ifndef SHAPEJIT_OPS_ENGINES_QUANTIZED_QUANTIZED_PRODUCT_H_
#define SHAPEJIT_OPS_ENGINES_QUANTIZED_QUANTIZED_PRODUCT_H_

#include <cstdint>

#include "ops/core/launch.h"
#include "ops/core/lowering.h"
#include "ops/engines/quantized/quantization.h"

namespace sj {

// How a CPU's product reads its input. Products that agree on this can share
// what is made of one.
struct ActivationForm {
  // For a call with the parameters bits, block_size and activations.
  static ActivationForm Of(const Call& call);
  static Param ActivationsParam();

  int RunLength() const;
  int RunBytes() const;
  // u8, with the same leading dims.
  TensorType TypeFor(const TensorType& input) const;

  friend auto operator<=>(const ActivationForm&,
                          const ActivationForm&) = default;

  int bits;
  int64_t block_size;
  bool rounds;
};

// `activations` is contiguous.
Launcher LowerActivations(const ActivationForm& form, const Operand& input,
                          const Operand& activations, Lowering& lowering);

// Each takes a call of the operator of this name.
Launcher LowerQuantizedMatmulOnCpu(const Call& call, Lowering& lowering);
Launcher LowerQuantizedMatmulOnGpu(const Call& call, Lowering& lowering);
Launcher LowerPackedQuantizedMatmul(const Call& call, Lowering& lowering);

}  // namespace sj

#endif  // SHAPEJIT_OPS_ENGINES_QUANTIZED_QUANTIZED_PRODUCT_H_
