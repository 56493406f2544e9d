#include <array>
#include <cstdint>
#include <vector>

#include "ops/core/inference.h"
#include "ops/core/op.h"
#include "ops/engines/dense.h"
#include "ops/engines/quantized/quantization.h"
#include "templates/common/quantized/quantize_args.h"

namespace sj {
namespace {

absl::Status Infer(const Call& call, Inference& inference) {
  SJ_RETURN_IF_ERROR(CheckBitsAndBlockSize(call, inference));
  const TensorType& input = call.Tensor("input").type;
  if (input.rank() != 2) {
    return inference.Refuse(kShapeError, "input must have 2 dims");
  }
  const Quantization how = {static_cast<int>(call.Int("bits")),
                            BlockSizeIn(call)};
  const Shape blocks = {input.shape[0], how.Blocks(input.shape[1])};
  SJ_RETURN_IF_ERROR(inference.AddOutput(
      {DType::kU8, {input.shape[0], how.CodeBytes(input.shape[1])}}));
  SJ_RETURN_IF_ERROR(inference.AddOutput(
      {call.DTypeNamedBy("scale_dtype").value_or(input.dtype), blocks}));
  return inference.AddOutput({DType::kU8, blocks});
}

class Quantizer {
 public:
  Quantizer(const Call& call, Lowering& lowering)
      : input_(lowering, call.Tensor("input")),
        results_{Dense(lowering, lowering.output(0)),
                 Dense(lowering, lowering.output(1)),
                 Dense(lowering, lowering.output(2))},
        kernels_(lowering.AddKernels(
            KernelSpec(lowering.Template("quantize.h"), {"Quantize"})
                .SetType("Input", call.Tensor("input").type.dtype)
                .SetType("Scale", lowering.output(1).type.dtype)
                .SetInt("kBits", call.Int("bits"))
                .SetBool("kSymmetric", call.Bool("symmetric")))) {}

  absl::Status operator()(Launch& launch) const {
    // An element takes as long as it does to move so many bytes.
    constexpr int64_t kBytesPerElement = 16;
    const TensorView& codes = results_[0].View(launch);
    const TensorView& scales = results_[1].View(launch);
    if (scales.count == 0) return absl::OkStatus();
    SJ_RETURN_IF_ERROR(input_.Load(launch));
    const TensorView& input = input_.View(launch);
    const kernel::quantized::QuantizeArgs args = {
        .input = input.data,
        .codes = DataOf<uint8_t>(codes),
        .scales = scales.data,
        .zeros = DataOf<uint8_t>(results_[2].View(launch)),
        .rows = input.sizes[0],
        .depth = input.sizes[1],
        .blocks = scales.sizes[1],
        .block_bytes = codes.sizes[1] / scales.sizes[1]};
    const Geometry geometry =
        launch.device().target.is_gpu()
            ? launch.GridFor(scales.count)
            : Geometry{
                  launch.TasksFor(args.rows, args.depth * kBytesPerElement)};
    SJ_RETURN_IF_ERROR(launch.Run(kernels_[0], geometry, args));
    for (const Dense& result : results_) {
      SJ_RETURN_IF_ERROR(result.Store(launch));
    }
    return absl::OkStatus();
  }

 private:
  Dense input_;
  std::array<Dense, 3> results_;
  KernelSet kernels_;
};

std::vector<Op> Define() {
  using Kind = Param::Kind;
  const QuantizationParams shared;
  return {{
      .name = "quantize",
      .summary =
          "Rounds weights to codes of 4 or 8 bits, so that each is about (code "
          "- zero point) * scale. Each code is the nearest for its block's "
          "scale, as that is stored. A block with NaN or an infinity, or whose "
          "scale overflows, stands for NaN.",
      .params = {{.name = "input",
                  .kind = Kind::kTensor,
                  .dtypes = kQuantizableDTypes,
                  .doc =
                      "Has the shape [N,K], as a linear layer's weights do."},
                 shared.bits,
                 shared.block_size,
                 {.name = "symmetric",
                  .kind = Kind::kBool,
                  .fallback = true,
                  .keyword_only = true,
                  .doc =
                      "If so, each zero point is 2^(bits-1), which other "
                      "operators need not be given. At 4 bits, a block's "
                      "number of the largest magnitude then gets the code 0, "
                      "so a scale may be negative. At 8 bits, the scale is "
                      "that magnitude over 127. If not, the codes span a "
                      "block's numbers and 0."},
                 {.name = "scale_dtype",
                  .kind = Kind::kDType,
                  .dtypes = kQuantizableDTypes,
                  .fallback = None(),
                  .keyword_only = true,
                  .doc = "By default, the dtype of input."}},
      .result_count = 3,
      .result =
          "The codes, the scales and the zero points. A row has ceil(K / "
          "block_size) blocks, and the last is padded with its zero point. The "
          "codes are u8[N,blocks*block_size*bits/8], and at 4 bits the low "
          "half of a byte comes first. If block_size is None, a row has one "
          "block, of ceil(K*bits/8) bytes. The scales and the zero points have "
          "the shape [N,blocks], and the zero points are u8.",
      .example = {{"f32:[[-4,-0.5,1,3.5]]", "block_size=None"},
                  "u8:[[112,250]]\nf32:[[0.5]]\nu8:[[8]]"},
      .infer = Infer,
      .lower = [](const Call& call,
                  Lowering& lowering) { return Quantizer(call, lowering); },
  }};
}

const OpRegistration kRegistration(Define);

}  // namespace
}  // namespace sj
