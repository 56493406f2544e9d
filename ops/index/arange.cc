// arange and from_size, which make tensors of sizes.

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "ops/core/inference.h"
#include "ops/core/launch.h"
#include "ops/core/op.h"
#include "templates/common/arange_args.h"

namespace sj {
namespace {

Dim StartOf(const Call& call) {
  return call.Has("end") ? call.Size("start") : 0;
}

absl::Status InferArange(const Call& call, Inference& inference) {
  const int64_t step = std::max(call.Int("step"), -kUnbounded);
  if (step == 0) return inference.Refuse(kValueError, "step must not be 0");
  const Dim end = call.Size(call.Has("end") ? "end" : "start");
  const Dim span = step > 0 ? end - StartOf(call) : StartOf(call) - end;
  SJ_RETURN_IF_ERROR(
      inference.Require(Fits(span), "end - start must fit 64 bits"));
  SJ_RETURN_IF_ERROR(
      inference.Require(Fits(StartOf(call)), "start must fit 64 bits"));
  return inference.AddOutput({call.DTypeNamedBy("dtype").value_or(DType::kI64),
                              {CeilDiv(Max(span, 0), std::abs(step))}});
}

absl::Status InferFromSize(const Call& call, Inference& inference) {
  SJ_RETURN_IF_ERROR(
      inference.Require(Fits(call.Size("size")), "size must fit 64 bits"));
  return inference.AddWeakOutput(DType::kI64);
}

Launcher LowerSequence(const Dim& start, int64_t step, Lowering& lowering) {
  const Operand& output = lowering.output();
  const KernelSet kernels =
      lowering.AddKernels(KernelSpec(lowering.Template("arange.h"), {"Arange"})
                              .SetType("Output", output.type.dtype));
  return [=, first = lowering.AddSize(start)](Launch& launch) {
    const TensorView& to = launch[output];
    if (to.count == 0) return absl::OkStatus();
    const kernel::ArangeArgs args = {
        .output = to.data,
        .count = to.count,
        .stride = to.contiguous() ? 1 : to.strides[0],
        .start = launch[first],
        .step = step};
    return launch.Run(kernels[0], launch.Spread(to.count, SizeOf(to.dtype)),
                      args);
  };
}

std::vector<Op> Define() {
  using Kind = Param::Kind;
  return {
      {.name = "arange",
       .summary = "The integers from start up to but not including end, in "
                  "steps of step, as Python's range gives them.",
       .params = {{.name = "start", .kind = Kind::kInt, .is_size = true},
                  {.name = "end",
                   .kind = Kind::kInt,
                   .fallback = None(),
                   .is_size = true,
                   .doc = "Without it, they run from 0 up to start."},
                  {.name = "step",
                   .kind = Kind::kInt,
                   .fallback = int64_t{1},
                   .doc = "Not 0. It may be negative."},
                  {.name = "dtype",
                   .kind = Kind::kDType,
                   .dtypes = kNumberDTypes,
                   .fallback = None(),
                   .keyword_only = true}},
       .result = "One dim, which may be empty. The dtype is dtype, to which "
                 "each integer is converted as by cast, or else i64.",
       .example = {{"start=1", "end=8", "step=3"}, "i64:[1,4,7]"},
       .infer = InferArange,
       .lower =
           [](const Call& call, Lowering& lowering) {
             return LowerSequence(StartOf(call), call.Int("step"), lowering);
           }},
      {.name = "from_size",
       .summary = "A size as a tensor. A program calls this by itself where a "
                  "size is passed for a tensor or a scalar.",
       .params = {{.name = "size", .kind = Kind::kInt, .is_size = true}},
       .result = "0-d, of i64. Within a program it promotes as a scalar does, "
                 "and so does what elementwise operators compute from such "
                 "tensors and scalars alone.",
       .example = {{"size=3"}, "i64:3"},
       .infer = InferFromSize,
       .lower = [](const Call& call, Lowering& lowering) {
         return LowerSequence(call.Size("size"), 0, lowering);
       }}};
}

const OpRegistration kRegistration(Define);

}  // namespace
}  // namespace sj
