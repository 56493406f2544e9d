// max_pool and avg_pool, and the internal operator that they are defined by.

#include <string>
#include <utility>
#include <vector>

#include "ops/core/definition.h"
#include "ops/core/op.h"
#include "ops/engines/dense.h"
#include "ops/engines/window.h"
#include "templates/common/pool_args.h"

namespace sj {
namespace {

Shape TapsOf(const Call& call) {
  const std::vector<int64_t> taps = PerDim(call, "kernel_size");
  return {taps.begin(), taps.end()};
}

absl::Status InferFrom(int first_spatial_dim, const Call& call,
                       Inference& inference) {
  SJ_RETURN_IF_ERROR(CheckImageRank(call, inference));
  SJ_RETURN_IF_ERROR(CheckPerDim(call, inference, "kernel_size", 1));
  SJ_RETURN_IF_ERROR(CheckWindows(call, inference, TapsOf(call)));
  TensorType result = call.Tensor("input").type;
  int d = 0;
  for (const Window& window : WindowsOf(call, TapsOf(call))) {
    Dim& size = result.shape[first_spatial_dim + d];
    const int64_t slack = call.Bool("ceil_mode") ? window.stride - 1 : 0;
    SJ_RETURN_IF_ERROR(RequireWindowFits(inference, d++, size, window, slack));
    const Dim room =
        size + window.before + window.after + slack - window.Span();
    const Dim count = FloorDiv(room, window.stride) + 1;
    size = call.Bool("ceil_mode")
               ? Min(count, CeilDiv(size + window.before, window.stride))
               : count;
  }
  return inference.AddOutput(std::move(result));
}

absl::StatusOr<Argument> InChannelsLast(const Call& call,
                                        Definition& definition) {
  const int rank = call.Tensor("input").type.rank();
  const bool averages = call.op().name == "avg_pool";
  SJ_ASSIGN_OR_RETURN(
      const Argument input,
      definition.Apply("transpose", {call["input"], ToChannelsLast(rank)}));
  SJ_ASSIGN_OR_RETURN(
      const Argument result,
      definition.Apply(
          "pool", {input, call["kernel_size"], call["stride"], call["padding"],
                   call["dilation"], call["ceil_mode"], averages,
                   averages && call.Bool("count_include_pad")}));
  return definition.Apply("transpose", {result, ToChannelsFirst(rank)});
}

class Pool {
 public:
  Pool(const Call& call, Lowering& lowering)
      : input_(lowering, call.Tensor("input")),
        output_(lowering, lowering.output()),
        windows_(WindowsOf(call, TapsOf(call)), lowering),
        counts_padding_(call.Bool("count_include_pad")),
        kernels_(lowering.AddKernels(
            KernelSpec(lowering.Template("pool.h"), {"Pool"})
                .SetType("Element", lowering.output().type.dtype)
                .SetBool("kAverages", call.Bool("averages")))) {}

  absl::Status operator()(Launch& launch) const {
    const TensorView& input = input_.View(launch);
    const TensorView& output = output_.View(launch);
    if (output.count == 0) return absl::OkStatus();
    SJ_RETURN_IF_ERROR(input_.Load(launch));
    const kernel::PoolArgs args = {
        .input = input.data,
        .output = output.data,
        .axes = windows_.Locate(launch, input, output),
        .images = output.sizes[0],
        .channels = output.shape().back(),
        .counts_padding = counts_padding_};
    const int64_t pixels = output.count / args.channels;
    const Geometry geometry =
        launch.device().target.is_gpu()
            ? launch.GridFor(output.count)
            : Geometry{launch.TasksFor(
                  pixels, 2 * (input.Bytes() + output.Bytes()) / pixels)};
    SJ_RETURN_IF_ERROR(launch.Run(kernels_[0], geometry, args));
    return output_.Store(launch);
  }

 private:
  Dense input_;
  Dense output_;
  WindowLocator windows_;
  bool counts_padding_;
  KernelSet kernels_;
};

std::vector<Op> Define() {
  using Kind = Param::Kind;
  const Param kernel_size = {
      .name = "kernel_size",
      .kind = Kind::kInts,
      .doc = "A window's taps, in all spatial dims or in each."};
  const Param stride = {
      .name = "stride",
      .kind = Kind::kInts,
      .fallback = None(),
      .doc = "For all spatial dims or for each. By default, kernel_size."};
  const Param ceil_mode = {
      .name = "ceil_mode",
      .kind = Kind::kBool,
      .fallback = false,
      .doc =
          "Keeps a last window that runs past the padding, and drops any that "
          "start after the input's end."};
  const Param count_include_pad = {.name = "count_include_pad",
                                   .kind = Kind::kBool,
                                   .fallback = true,
                                   .doc = "Whether padding counts, as zeros."};
  const Param dilation = DilationParam();
  const auto input = [](DTypeSet dtypes) {
    return Param{.name = "input",
                 .kind = Kind::kTensor,
                 .dtypes = dtypes,
                 .doc = "[N,C], then 1 or 2 spatial dims."};
  };
  const std::string result =
      "The dtype, N and C of input. Each spatial dim is (in + padding at both "
      "ends - dilation * (kernel_size - 1) - 1) / stride + 1, rounded down "
      "unless ceil_mode.";
  const std::string errors = "It is a shape error if no window fits.";
  const auto infer = [](const Call& call, Inference& inference) {
    return InferFrom(2, call, inference);
  };
  return {
      {.name = "max_pool",
       .summary = "The largest element in each window of each channel, as "
                  "max_pool1d and max_pool2d give it. Padding is the lowest "
                  "number, and NaN propagates.",
       .params = {input(kNumberDTypes), kernel_size, stride, PaddingParam(),
                  dilation, ceil_mode},
       .result = result,
       .errors = errors,
       .example = {{"i32:[[[1,5,2,4,3]]]", "kernel_size=2"}, "i32:[[[5,4]]]"},
       .infer = infer,
       .define = InChannelsLast},
      {.name = "avg_pool",
       .summary = "The mean of each window of each channel, as avg_pool1d and "
                  "avg_pool2d give it. It is summed in f64, and that of no "
                  "elements is 0.",
       .params = {input(kFloatDTypes), kernel_size, stride, PaddingParam(),
                  ceil_mode, count_include_pad, dilation},
       .result = result,
       .errors = errors,
       .example = {{"f32:[[[1,5,2,4,3]]]", "kernel_size=2"}, "f32:[[[3,3]]]"},
       .infer = infer,
       .define = InChannelsLast},
      {.name = "pool",
       .internal = true,
       .summary = "max_pool or avg_pool, with the channels last.",
       .params = {input(kNumberDTypes),
                  kernel_size,
                  stride,
                  PaddingParam(),
                  dilation,
                  ceil_mode,
                  {.name = "averages", .kind = Kind::kBool},
                  count_include_pad},
       .infer =
           [](const Call& call, Inference& inference) {
             return InferFrom(1, call, inference);
           },
       .lower = [](const Call& call,
                   Lowering& lowering) { return Pool(call, lowering); }}};
}

const OpRegistration kRegistration(Define);

}  // namespace
}  // namespace sj
