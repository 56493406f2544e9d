#include <algorithm>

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
  spec.SetBool("kRounds", ActivationForm::Of(call).rounds)
      .SetFact("Columns", Fact());
  const int64_t positions_of_run =
      kernel::kPackBytes * 8 / Quantization::Of(call).bits;
  product.AddEpilogue(lowering.Epilogue(), spec);
  return [=, kernels = lowering.AddKernels(spec)](Launch& launch) {
    if (launch[product.output()].count == 0) return absl::OkStatus();
    const kernel::quantized::ProductArgs args = {weights.Locate(launch),
                                                 product.Locate(launch)};
    const kernel::MatmulArgs& sizes = args.product;
    const int64_t blocks =
        sizes.batches * sizes.rows *
        kernel::CeilDiv<int64_t>(sizes.columns,
                                 kernel::quantized::kColumnsTogether);
    // A thread for each run, so that all of a short row's are read at once.
    const int warp = launch.device().target.warp_size;
    const int64_t warps = std::clamp<int64_t>(
        kernel::CeilDiv(sizes.depth, positions_of_run * warp), 1,
        kernel::kBlockThreads / warp);
    return launch.Run(kernels[0],
                      {std::min(blocks, launch.device().max_blocks),
                       static_cast<int>(warps) * warp},
                      args);
  };
}

}  // namespace sj
