#include "ops/engines/product/matrix_product.h"
#include "ops/engines/quantized/quantized_product.h"
#include "templates/common/quantized/product_args.h"

namespace sj {

Launcher LowerQuantizedMatmulOnGpu(const Call& call, Lowering& lowering) {
  const QuantizedOperands weights = QuantizedOperands::Of(call);
  const MatrixProduct product =
      MatrixProduct::Of(lowering, call.Tensor("input"), weights.codes);
  KernelSpec spec = Quantization::Of(call).AddTo(
      {"gpu/quantized_matmul.h", {"QuantizedMatmul"}});
  spec.SetBool("kRounds", ActivationForm::Of(call).rounds);
  product.AddEpilogue(lowering.Epilogue(), spec);
  return [=, kernels = lowering.AddKernels(spec)](Launch& launch) {
    const int64_t count = launch[product.output()].count;
    if (count == 0) return absl::OkStatus();
    return launch.Run(kernels[0], launch.GridFor(count),
                      kernel::quantized::ProductArgs{weights.Locate(launch),
                                                     product.Locate(launch)});
  };
}

}  // namespace sj
