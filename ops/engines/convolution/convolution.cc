#include "ops/engines/convolution/convolution.h"

#include <utility>

#include "ops/engines/loop_nest.h"

namespace sj {
namespace {

std::optional<Operand> OptionalTensor(const Call& call,
                                      absl::string_view name) {
  if (!call.Has(name)) return std::nullopt;
  return call.Tensor(name);
}

}  // namespace

TensorType UnpackedWeightType(const Call& convolve) {
  TensorType type = convolve.Tensor("weight").type;
  if (convolve.Has("packed_from")) type.shape = convolve.Dims("packed_from");
  return type;
}

Convolution::Convolution(const Call& call, Lowering& lowering)
    : product(MatrixProduct::Of(lowering, call.Tensor("input"),
                                call.Tensor("weight"))),
      sizes(FilterSizes::Of(call, UnpackedWeightType(call))),
      input(lowering, product.left),
      weight(lowering, product.right),
      input_zero(OptionalTensor(call, "input_zero_point")),
      weight_zeros(OptionalTensor(call, "weight_zero_point")),
      windows(WindowsOf(call, sizes.taps), lowering),
      filters(sizes, lowering) {}

KernelSpec Convolution::Spec(std::string header,
                             std::vector<std::string> kernels) const {
  KernelSpec spec(std::move(header), std::move(kernels));
  spec.SetType("Input", product.left.type.dtype).SetType("Filter", sizes.dtype);
  return spec;
}

absl::StatusOr<kernel::ConvolutionArgs> Convolution::Prepare(
    Launch& launch) const {
  SJ_RETURN_IF_ERROR(input.Load(launch));
  SJ_RETURN_IF_ERROR(weight.Load(launch));
  const TensorView& output = launch[product.output()];
  kernel::ConvolutionArgs args = {
      .input = input.View(launch).data,
      .filters = weight.View(launch).data,
      .shape = filters.Locate(launch).shape,
      .axes = windows.Locate(launch, input.View(launch), output)};
  if (input_zero) args.zeros.input = launch[*input_zero].data;
  if (weight_zeros) {
    args.zeros.filters = launch[*weight_zeros].data;
    args.zeros.filter_stride = BroadcastStrides(launch[*weight_zeros], 1)[0];
  }

  kernel::MatmulArgs& results = args.results;
  results.batch_rank = 2;
  results.batch_sizes[0] = args.axes.down.count;
  results.batch_sizes[1] = output.sizes[0];
  results.batches = args.axes.down.count * output.sizes[0];
  results.rows = args.axes.across.count;
  results.columns = args.shape.columns;
  results.parts = 1;
  results.tensors.Resize(kernel::kMatmulOutput +
                         static_cast<int>(product.results.size()));
  kernel::Matrices* tensor = results.tensors.begin();
  *tensor++ = {};
  *tensor++ = {};
  const int rank = output.rank;
  for (const Operand& operand : product.results) {
    const DimArray strides = BroadcastStrides(launch[operand], rank);
    *tensor++ = {.data = launch[operand].data,
                 .row = strides[rank - 2],
                 .column = strides[rank - 1],
                 .batch = {rank > 3 ? strides[1] : 0, strides[0]}};
  }
  return args;
}

}  // namespace sj
