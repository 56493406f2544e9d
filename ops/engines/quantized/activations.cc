#include <string>

#include "ops/engines/dense.h"
#include "ops/engines/quantized/quantized_product.h"
#include "templates/cpu/quantized/job.h"

namespace sj {

ActivationForm ActivationForm::Of(const Call& call) {
  return {static_cast<int>(call.Int("bits")), BlockSizeIn(call),
          call.Choice("activations") == "int8"};
}

Param ActivationForm::ActivationsParam() {
  return {.name = "activations",
          .kind = Param::Kind::kChoice,
          .choices = {"float", "int8"},
          .fallback = std::string("float"),
          .keyword_only = true,
          .doc =
              "With int8, which is faster, each block of a row of input is "
              "first rounded to multiples of its largest magnitude over "
              "127, half to even. A block with NaN or an infinity makes all "
              "results of its row NaN. If block_size is None, these blocks "
              "have 32 elements."};
}

int ActivationForm::RunLength() const {
  return kernel::quantized::RunLength(block_size);
}

int ActivationForm::RunBytes() const {
  return rounds ? kernel::quantized::RoundedRunBytes(bits, RunLength())
                : RunLength() * SizeOf(DType::kF32);
}

TensorType ActivationForm::TypeFor(const TensorType& input) const {
  TensorType type = {DType::kU8, input.shape};
  type.shape.back() = CeilDiv(input.shape.back(), RunLength()) * RunBytes();
  return type;
}

Launcher LowerActivations(const ActivationForm& form, const Operand& input,
                          const Operand& activations, Lowering& lowering) {
  // Floats are alike for all weights whose runs are as long.
  const KernelSet kernels = lowering.AddKernels(
      KernelSpec("cpu/quantized/prepare.h", {"PrepareActivations"})
          .SetType("Input", input.type.dtype)
          .SetBool("kRounds", form.rounds)
          .SetInt("kBits", form.rounds ? form.bits : 0)
          .SetInt("kBlockSize", form.rounds && form.block_size != 0
                                    ? form.block_size
                                    : form.RunLength()));
  return [=, rows = Dense(lowering, input)](Launch& launch) {
    // An element takes as long as it does to move so many bytes.
    constexpr int64_t kBytesPerElement = 16;
    if (launch[activations].count == 0) return absl::OkStatus();
    SJ_RETURN_IF_ERROR(rows.Load(launch));
    const TensorView& from = rows.View(launch);
    const int64_t depth = from.shape().back();
    const kernel::quantized::PrepareArgs args = {
        from.data, launch[activations].data, from.count / depth, depth};
    return launch.Run(kernels[0],
                      {launch.TasksFor(args.rows, depth * kBytesPerElement)},
                      args);
  };
}

}  // namespace sj
