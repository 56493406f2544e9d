// quantized_matmul, and the three steps that the pass `select` makes of it
// where the weights are constants.

#include <cstdint>
#include <utility>
#include <vector>

#include "ops/core/inference.h"
#include "ops/core/op.h"
#include "ops/engines/product/matrix_product.h"
#include "ops/engines/quantized/panels.h"
#include "ops/engines/quantized/quantized_product.h"
#include "runtime/cpu/library_kernel.h"

namespace sj {
namespace {

using kernel::quantized::kPanelColumns;

absl::Status Infer(const Call& call, Inference& inference) {
  TensorType result = {call.Tensor("input").type.dtype,
                       call.Tensor("input").type.shape};
  if (result.rank() == 0) {
    return inference.Refuse(kShapeError, "input must have at least 1 dim");
  }
  SJ_RETURN_IF_ERROR(
      QuantizedOperands::Check(call, result.shape.back(), inference).status());
  result.shape.back() = call.Tensor("codes").type.shape[0];
  return inference.AddOutput(std::move(result));
}

absl::StatusOr<Launcher> Lower(const Call& call, Lowering& lowering) {
  return lowering.target().is_gpu() ? LowerQuantizedMatmulOnGpu(call, lowering)
                                    : LowerQuantizedMatmulOnCpu(call, lowering);
}

absl::Status InferPack(const Call& call, Inference& inference) {
  SJ_RETURN_IF_ERROR(
      QuantizedOperands::Check(call, std::nullopt, inference).status());
  const Shape& codes = call.Tensor("codes").type.shape;
  return inference.AddOutput(
      {DType::kU8,
       {CeilDiv(codes[0], kPanelColumns),
        QuantizedPanelBytes(Quantization::Of(call), codes[1],
                            call.Tensor("scales").type.shape[1])}});
}

struct PackArgs {
  QuantizedPanels panels;
  kernel::quantized::Tensors weights;
  const TensorView* packed;
};

void PackShare(const PackArgs& args, kernel::Task task) {
  const kernel::Interval share = task.Share(args.packed->sizes[0]);
  args.panels.Pack(args.weights, share,
                   args.packed->data + share.begin * args.packed->sizes[1]);
}

absl::StatusOr<Launcher> LowerPack(const Call& call, Lowering& lowering) {
  return [how = Quantization::Of(call), weights = QuantizedOperands::Of(call),
          output = lowering.output()](Launch& launch) {
    const TensorView& packed = launch[output];
    if (packed.count == 0) return absl::OkStatus();
    const TensorView& codes = launch[weights.codes];
    const PackArgs args = {
        {how, codes.sizes[0], codes.sizes[1], launch[weights.scales].sizes[1]},
        weights.Locate(launch),
        &packed};
    return RunOnCpu<PackShare>(
        launch.stream(), launch.TasksFor(packed.sizes[0], 2 * packed.sizes[1]),
        args);
  };
}

absl::Status InferActivations(const Call& call, Inference& inference) {
  return inference.AddOutput(
      ActivationForm::Of(call).TypeFor(call.Tensor("input").type));
}

absl::Status InferPackedProduct(const Call& call, Inference& inference) {
  TensorType result = {call.DTypeNamedBy("dtype").value(),
                       call.Tensor("input").type.shape};
  result.shape.back() = call.Int("columns");
  return inference.AddOutput(std::move(result));
}

double CountPackedOperations(const Call& call,
                             absl::Span<const TensorView> inputs,
                             const TensorView& result) {
  const ActivationForm form = ActivationForm::Of(call);
  const int64_t runs = inputs.front().shape().back() / form.RunBytes();
  return 2.0 * runs * form.RunLength() * result.count;
}

std::vector<Op> Define() {
  using Kind = Param::Kind;
  const QuantizationParams shared;
  const Param input = {.name = "input",
                       .kind = Kind::kTensor,
                       .dtypes = kQuantizableDTypes,
                       .doc = "Has the shape [...,K]."};
  const Param activations = ActivationForm::ActivationsParam();
  std::vector<Param> packed = Quantization::PackedParams();
  packed.insert(
      packed.begin(),
      {{.name = "input", .kind = Kind::kTensor, .dtypes = {DType::kU8}},
       {.name = "packed", .kind = Kind::kTensor, .dtypes = {DType::kU8}},
       {.name = "columns", .kind = Kind::kInt},
       {.name = "dtype", .kind = Kind::kDType, .dtypes = kQuantizableDTypes},
       activations});
  return {
      {.name = "quantized_matmul",
       .summary =
           "The product of input and the transpose of quantised weights, as in "
           "a linear layer. A weight is (code - zero point) * scale. The "
           "products are summed in f32, and rounded once.",
       .params = {input, shared.codes, shared.scales, shared.zero_points,
                  shared.bits, shared.block_size, activations},
       .result = "The shape [...,N], and the dtype of input.",
       .example = {{"f32:[1,10]", "u8:[[120,127],[130,135]]", "f32:[[0.5],[1]]",
                    "bits=8", "block_size=None"},
                   "f32:[-9,72]"},
       .infer = Infer,
       .lower = Lower,
       .takes_epilogue = true,
       .operations = CountProductOperations},
      {.name = "pack_quantized",
       .internal = true,
       .summary = "Quantised weights in panels, on a CPU.",
       .params = {shared.codes, shared.scales, shared.zero_points, shared.bits,
                  shared.block_size},
       .infer = InferPack,
       .lower = LowerPack},
      {.name = "prepare_activations",
       .internal = true,
       .summary = "The input of quantized_matmul as a CPU's kernels read it.",
       .params = {input, shared.bits, shared.block_size, activations},
       .infer = InferActivations,
       .lower =
           [](const Call& call, Lowering& lowering) {
             return LowerActivations(ActivationForm::Of(call),
                                     call.Tensor("input"), lowering.output(),
                                     lowering);
           }},
      {.name = "packed_quantized_matmul",
       .internal = true,
       .summary = "The bits of quantized_matmul, given prepare_activations of "
                  "its input, pack_quantized of its weights, and the last dim "
                  "and the dtype of its result.",
       .params = packed,
       .infer = InferPackedProduct,
       .lower = LowerPackedQuantizedMatmul,
       .takes_epilogue = true,
       .operations = CountPackedOperations}};
}

const OpRegistration kRegistration(Define);

}  // namespace
}  // namespace sj
