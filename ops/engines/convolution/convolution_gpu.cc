// Convolutions on a GPU.

#include <algorithm>
#include <optional>
#include <utility>

#include "ops/engines/convolution/convolution.h"

namespace sj {
namespace {

// Not those with narrow groups, which would leave a block nearly empty.
bool SuitsTensorCores(const kernel::FilterShape& shape, int64_t results) {
  constexpr int64_t kLeastColumns = 8;
  const int64_t length = shape.taps * shape.channels;
  return shape.ColumnsInGroup() >= kLeastColumns && length > 0 &&
         length <= kernel::kMostFlatLength &&
         std::max({results / shape.ColumnsInGroup(),
                   results / kernel::kTensorBlockSide, shape.columns}) <=
             kernel::kInt32Max / 2;
}

class GpuConvolution {
 public:
  GpuConvolution(const Call& call, Lowering& lowering)
      : convolution_(call, lowering) {
    const MatrixProduct& product = convolution_.product;
    const auto add = [&](KernelSpec spec) {
      product.AddEpilogue(lowering.Epilogue(), spec);
      return lowering.AddKernels(std::move(spec));
    };
    plain_ = add(convolution_.Spec("gpu/convolution.h", {"Convolve"}));
    const DType dtype = product.left.type.dtype;
    if (dtype == product.right.type.dtype &&
        lowering.target().HasTensorCoresFor(dtype)) {
      on_tensor_cores_ = add(convolution_.Spec(
          "gpu/tensor_convolution.h", {"ArrangeFilters", "TensorConvolve"}));
      arranged_ = lowering.AddScratch(product.right.type);
    }
  }

  absl::Status operator()(Launch& launch) const {
    const int64_t count = launch[convolution_.product.output()].count;
    if (count == 0) return absl::OkStatus();
    SJ_ASSIGN_OR_RETURN(kernel::ConvolutionArgs args,
                        convolution_.Prepare(launch));
    const kernel::FilterShape& shape = args.shape;
    if (!on_tensor_cores_ || !SuitsTensorCores(shape, count)) {
      return launch.Run(plain_[0], launch.GridFor(count), args);
    }
    if (shape.taps == 1 && !shape.transposed) {
      args.arranged = const_cast<void*>(args.filters);
    } else {
      args.arranged = launch[arranged_].data;
      SJ_RETURN_IF_ERROR(launch.Run((*on_tensor_cores_)[0],
                                    launch.GridFor(launch[arranged_].count),
                                    args));
    }
    constexpr int64_t kSide = kernel::kTensorBlockSide;
    const int64_t blocks = shape.groups *
                           kernel::CeilDiv(count / shape.columns, kSide) *
                           kernel::CeilDiv(shape.ColumnsInGroup(), kSide);
    return launch.Run(
        (*on_tensor_cores_)[1],
        {std::min(blocks, launch.device().max_blocks), kernel::kTensorThreads},
        args);
  }

 private:
  Convolution convolution_;
  KernelSet plain_;
  std::optional<KernelSet> on_tensor_cores_;
  Operand arranged_;
};

}  // namespace

Launcher LowerConvolutionOnGpu(const Call& call, Lowering& lowering) {
  return GpuConvolution(call, lowering);
}

}  // namespace sj
