// The engine of the internal operator `convolve`: a convolution of floats or of
// bytes with the channels last. It shares the blocks and the epilogues of
// products.

#ifndef SHAPEJIT_OPS_ENGINES_CONVOLUTION_CONVOLUTION_H_
#define SHAPEJIT_OPS_ENGINES_CONVOLUTION_CONVOLUTION_H_

#include <optional>
#include <string>
#include <vector>

#include "ops/core/call.h"
#include "ops/core/lowering.h"
#include "ops/engines/convolution/filter_panels.h"
#include "ops/engines/dense.h"
#include "ops/engines/product/matrix_product.h"
#include "ops/engines/window.h"
#include "templates/common/convolution_args.h"

namespace sj {

// The type of a call's weights as users hold them, whether or not they are
// packed.
TensorType UnpackedWeightType(const Call& convolve);

// What launchers for all devices need of a call.
struct Convolution {
  Convolution(const Call& call, Lowering& lowering);

  // With the members Input and Filter.
  KernelSpec Spec(std::string header, std::vector<std::string> kernels) const;
  // Makes the input and the weights contiguous, and says where all is. The
  // output is not empty.
  absl::StatusOr<kernel::ConvolutionArgs> Prepare(Launch& launch) const;

  MatrixProduct product;
  FilterSizes sizes;
  Dense input;
  Dense weight;
  std::optional<Operand> input_zero;
  std::optional<Operand> weight_zeros;
  WindowLocator windows;
  FilterLocator filters;
};

Launcher LowerConvolutionOnCpu(const Call& call, Lowering& lowering);
Launcher LowerConvolutionOnGpu(const Call& call, Lowering& lowering);

}  // namespace sj

#endif  // SHAPEJIT_OPS_ENGINES_CONVOLUTION_CONVOLUTION_H_
