#include <cstdint>
#include <vector>

#include "ops/core/inference.h"
#include "ops/core/op.h"
#include "ops/engines/dense.h"
#include "ops/engines/quantized/quantization.h"
#include "templates/common/quantized/dynamic_args.h"

namespace sj {
namespace {

using kernel::quantized::Reach;

absl::Status Infer(const Call& call, Inference& inference) {
  SJ_RETURN_IF_ERROR(
      inference.AddOutput({DType::kU8, call.Tensor("input").type.shape}));
  SJ_RETURN_IF_ERROR(inference.AddOutput({.dtype = DType::kF32}));
  return inference.AddOutput({.dtype = DType::kU8});
}

class DynamicQuantizer {
 public:
  DynamicQuantizer(const Call& call, Lowering& lowering)
      : input_(lowering, call.Tensor("input")),
        codes_(lowering, lowering.output(0)),
        scale_(lowering.output(1)),
        zero_(lowering.output(2)),
        reach_(lowering.AddScratch({DType::kU8, {int64_t{sizeof(Reach)}}})),
        kernels_(lowering.AddKernels(
            KernelSpec(lowering.Template("dynamic_quantize.h"),
                       {"FindReach", "EncodeByReach"})
                .SetType("Input", call.Tensor("input").type.dtype))) {}

  absl::Status operator()(Launch& launch) const {
    // An element takes as long as it does to move so many bytes.
    constexpr int64_t kBytesPerElement = 16;
    SJ_RETURN_IF_ERROR(input_.Load(launch));
    const TensorView& input = input_.View(launch);
    const kernel::quantized::DynamicArgs args = {
        .input = input.data,
        .codes = DataOf<uint8_t>(codes_.View(launch)),
        .scale = DataOf<float>(launch[scale_]),
        .zero = DataOf<uint8_t>(launch[zero_]),
        .reach = DataOf<Reach>(launch[reach_]),
        .count = input.count};
    const Geometry geometry =
        launch.device().target.is_gpu()
            ? launch.GridFor(input.count / kBytesPerElement)
            : Geometry{launch.TasksFor(input.count, kBytesPerElement)};
    SJ_RETURN_IF_ERROR(launch.stream().Fill(args.reach, 0, sizeof(Reach)));
    SJ_RETURN_IF_ERROR(launch.Run(kernels_[0], geometry, args));
    SJ_RETURN_IF_ERROR(launch.Run(kernels_[1], geometry, args));
    return codes_.Store(launch);
  }

 private:
  Dense input_;
  Dense codes_;
  Operand scale_;
  Operand zero_;
  Operand reach_;
  KernelSet kernels_;
};

std::vector<Op> Define() {
  return {{
      .name = "dynamic_quantize",
      .summary = "Rounds activations to bytes for int_matmul, with one scale "
                 "and one zero point that span all the elements and 0, as "
                 "ONNX's DynamicQuantizeLinear does. Each element is about "
                 "(code - zero point) * scale.",
      .params = {{.name = "input",
                  .kind = Param::Kind::kTensor,
                  .dtypes = kQuantizableDTypes}},
      .result_count = 3,
      .result = "The codes, as u8 in the shape of input; the scale, as f32[]; "
                "and the zero point, as u8[]. The scale is 1 if no element "
                "differs from 0, and is not finite if some element is not.",
      .example = {{"f32:[-2,0,3,508]"}, "u8:[0,1,3,255]\nf32:2\nu8:1"},
      .infer = Infer,
      .lower =
          [](const Call& call, Lowering& lowering) {
            return DynamicQuantizer(call, lowering);
          },
  }};
}

const OpRegistration kRegistration(Define);

}  // namespace
}  // namespace sj
