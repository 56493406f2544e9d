// upsample_nearest, its internal twin for channels that are last, and
// interpolate.

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <string>
#include <utility>
#include <vector>

#include "ops/core/definition.h"
#include "ops/core/inference.h"
#include "ops/core/launch.h"
#include "ops/core/op.h"
#include "ops/engines/loop_nest.h"
#include "ops/engines/map/map.h"
#include "templates/common/upsample_args.h"

namespace sj {
namespace {

constexpr const char* kChannelsLast = "upsample_channels_last";

// The dims but the batch and the channels.
int SpatialRank(const Call& call) {
  return call.Tensor("input").type.rank() - 2;
}
int FirstSpatialDim(const Call& call) {
  return call.op().name == kChannelsLast ? 1 : 2;
}

// A single number serves every spatial dim.
template <typename T>
T ForDim(const std::vector<T>& values, int spatial_dim) {
  return values[values.size() == 1 ? 0 : spatial_dim];
}

absl::Status CheckArguments(const Call& call, const Inference& inference) {
  const int rank = call.Tensor("input").type.rank();
  if (SpatialRank(call) < 1 || rank > kernel::kMaxUpsampleRank) {
    return inference.Refuse(kShapeError, "input has ", rank,
                            " dims but must have 3, 4 or 5");
  }
  if (call.Has("size") == call.Has("scale_factor")) {
    return inference.Refuse(
        kValueError, "exactly one of size and scale_factor must be given");
  }
  const char* const name = call.Has("size") ? "size" : "scale_factor";
  const auto refuse = [&](const auto&... rule) {
    return inference.Refuse(kValueError, name, " (", ToString(call[name]),
                            ") must ", rule...);
  };
  std::vector<double> values;
  if (call.Has("size")) {
    for (const Dim& size : call.Dims(name)) {
      values.push_back(static_cast<double>(size.constant().value_or(1)));
    }
  } else {
    values = call.Floats(name);
  }
  const bool is_list =
      std::holds_alternative<std::string>(call[name])
          ? values.size() > 1
          : !IsScalar(call[name]) && !std::holds_alternative<Dim>(call[name]);
  if (is_list && std::ssize(values) != SpatialRank(call)) {
    return refuse("have one number for each spatial dim, and input has ",
                  SpatialRank(call));
  }
  for (const double value : values) {
    if (!std::isfinite(value)) return refuse("be finite");
    if (value <= 0) return refuse("be positive");
  }
  return absl::OkStatus();
}

absl::Status Infer(const Call& call, Inference& inference) {
  SJ_RETURN_IF_ERROR(CheckArguments(call, inference));
  TensorType result = call.Tensor("input").type;
  for (int i = 0; i < SpatialRank(call); ++i) {
    const int d = FirstSpatialDim(call) + i;
    const Dim size = result.shape[d];
    if (call.Has("size")) {
      SJ_RETURN_IF_ERROR(inference.Require(Le(1, size), "input dim ", d, " (",
                                           size, ") must not be empty"));
      result.shape[d] = ForDim(call.Dims("size"), i);
      SJ_RETURN_IF_ERROR(inference.Require(Le(1, result.shape[d]), "size (",
                                           result.shape[d],
                                           ") must be positive"));
      continue;
    }
    const double scale = ForDim(call.Floats("scale_factor"), i);
    result.shape[d] = Scale(size, scale);
    if (scale >= 1) continue;
    SJ_RETURN_IF_ERROR(inference.Require(
        Eq(size, 0) | Le(1, result.shape[d]), "input dim ", d, " (", size,
        ") times scale_factor (", scale, ") must be at least 1"));
  }
  return inference.AddOutput(std::move(result));
}

// The whole number by which dividing an index gives what the rule in f32 does,
// or 0 if there is none that the kernels know.
int RepeatsOf(const kernel::UpsampleLoop& loop) {
  // Up to here, no rounding carries a position past a whole number.
  constexpr int64_t kLargestSize = int64_t{1} << 21;
  const int64_t repeats = loop.size / loop.source_size;
  const bool whole = loop.size <= kLargestSize &&
                     loop.size == repeats * loop.source_size &&
                     repeats <= kernel::kMaxUpsampleRepeats &&
                     loop.ratio == 1 / static_cast<float>(repeats);
  return whole ? static_cast<int>(repeats) : 0;
}

// Innermost first. Loops of one step go last.
void SortByStride(absl::Span<kernel::UpsampleLoop> loops) {
  const auto stride = [](const kernel::UpsampleLoop& loop) {
    return loop.size == 1 ? kUnbounded : std::abs(loop.stride);
  };
  for (auto* loop = loops.begin(); loop != loops.end(); ++loop) {
    std::iter_swap(loop,
                   std::ranges::min_element(loop, loops.end(), {}, stride));
  }
}

class Upsample {
 public:
  Upsample(const Call& call, Lowering& lowering)
      : input_(call.Tensor("input")),
        output_(lowering.output()),
        first_spatial_dim_(FirstSpatialDim(call)),
        shift_(call.Bool("exact") ? 0.5F : 0),
        kernels_(lowering.AddKernels(
            KernelSpec(lowering.Template("upsample.h"), {"Upsample"})
                .SetType("Element", IntegerOfSameSize(input_.type.dtype)))) {
    if (call.Has("scale_factor")) scales_ = call.Floats("scale_factor");
  }

  absl::Status operator()(Launch& launch) const {
    const TensorView& input = launch[input_];
    const TensorView& output = launch[output_];
    if (output.count == 0) return absl::OkStatus();
    kernel::UpsampleArgs args = {
        .input = input.data,
        .output = output.data,
        .count = output.count,
        .rank = output.rank,
        .stream = output.Bytes() >= kStreamingBytes &&
                  output.Bytes() > kCacheBytes - input.Bytes()};
    const DimArray source_strides = BroadcastStrides(input, input.rank);
    const DimArray strides = BroadcastStrides(output, output.rank);
    for (int d = 0; d < output.rank; ++d) {
      args.loops[d] = {.size = output.sizes[d],
                       .stride = strides[d],
                       .source_size = input.sizes[d],
                       .source_stride = source_strides[d],
                       .repeats = 1};
    }
    for (int i = 0; i < output.rank - 2; ++i)
      SetRule(i, args.loops[first_spatial_dim_ + i]);
    SortByStride({args.loops, static_cast<size_t>(args.rank)});
    return launch.Run(kernels_[0],
                      launch.Spread(output.count, SizeOf(output.dtype)), args);
  }

 private:
  void SetRule(int dim, kernel::UpsampleLoop& loop) const {
    loop.ratio = scales_.empty() ? static_cast<float>(loop.source_size) /
                                       static_cast<float>(loop.size)
                                 : static_cast<float>(1 / ForDim(scales_, dim));
    loop.shift = shift_;
    loop.repeats = RepeatsOf(loop);
  }

  Operand input_;
  Operand output_;
  std::vector<double> scales_;  // Empty if sizes were given.
  int first_spatial_dim_;
  float shift_;
  KernelSet kernels_;
};

bool IsNearest(const Call& call) {
  return call.Choice("mode").starts_with("nearest");
}

absl::Status InferInterpolate(const Call& call, Inference& inference) {
  SJ_RETURN_IF_ERROR(Infer(call, inference));
  const std::string& mode = call.Choice("mode");
  if (IsNearest(call)) {
    if (!call.Bool("align_corners")) return absl::OkStatus();
    return inference.Refuse(kValueError, "align_corners is not for the mode ",
                            mode);
  }
  if (!kFloatDTypes.Contains(call.Tensor("input").type.dtype)) {
    return inference.Refuse(kTypeError, "the mode ", mode, " needs floats");
  }
  const int wanted = mode == "linear" ? 1 : mode == "bilinear" ? 2 : 3;
  if (SpatialRank(call) == wanted) return absl::OkStatus();
  return inference.Refuse(kShapeError, "the mode ", mode, " is for ",
                          wanted + 2, " dims");
}

// Where each index of one spatial dim of the result lies in the input.
absl::StatusOr<Argument> LinearPositions(const Call& call, int i,
                                         const std::string& dtype,
                                         Definition& definition) {
  const Dim& from = call.Tensor("input").type.shape[2 + i];
  const double scale =
      call.Has("size") ? 0 : ForDim(call.Floats("scale_factor"), i);
  const Dim to =
      call.Has("size") ? ForDim(call.Dims("size"), i) : Scale(from, scale);
  const auto number = [&](const Dim& size) -> absl::StatusOr<Argument> {
    SJ_ASSIGN_OR_RETURN(const Argument whole,
                        definition.Apply("from_size", {SizeArgument(size)}));
    return definition.Apply("cast", {whole, dtype});
  };
  const bool aligns = call.Bool("align_corners");
  Argument ratio = 1 / scale;
  if (aligns || call.Has("size")) {
    SJ_ASSIGN_OR_RETURN(const Argument above, number(aligns ? from - 1 : from));
    SJ_ASSIGN_OR_RETURN(const Argument below,
                        number(aligns ? Max(to - 1, 1) : to));
    SJ_ASSIGN_OR_RETURN(ratio, definition.Apply("div", {above, below}));
  }
  SJ_ASSIGN_OR_RETURN(const Argument indices,
                      definition.Apply("arange", {SizeArgument(to)}));
  SJ_ASSIGN_OR_RETURN(Argument places,
                      definition.Apply("cast", {indices, dtype}));
  const double centre = aligns ? 0 : 0.5;
  SJ_ASSIGN_OR_RETURN(places, definition.Apply("add", {places, centre}));
  SJ_ASSIGN_OR_RETURN(places, definition.Apply("mul", {places, ratio}));
  return definition.Apply("sub", {places, centre});
}

absl::StatusOr<Argument> Interpolate(const Call& call, Definition& definition) {
  if (IsNearest(call)) {
    return definition.ApplyNamed("upsample_nearest",
                                 {{"input", call["input"]},
                                  {"size", call["size"]},
                                  {"scale_factor", call["scale_factor"]},
                                  {"exact", call.Choice("mode") != "nearest"}});
  }
  const DType dtype = call.Tensor("input").type.dtype;
  const std::string wide(NameOf(Promote(dtype, DType::kF32)));
  SJ_ASSIGN_OR_RETURN(Argument result,
                      definition.Apply("cast", {call["input"], wide}));
  for (int i = SpatialRank(call) - 1; i >= 0; --i) {
    SJ_ASSIGN_OR_RETURN(const Argument places,
                        LinearPositions(call, i, wide, definition));
    SJ_ASSIGN_OR_RETURN(
        result, definition.Apply("resample", {result, places, int64_t{2 + i}}));
  }
  return definition.Apply("cast", {result, std::string(NameOf(dtype))});
}

// Adds what the three have in common to `op`, before its own parameters.
Op Complete(Op op) {
  using Kind = Param::Kind;
  op.params.insert(op.params.begin(),
                   {{.name = "input",
                     .kind = Kind::kTensor,
                     .doc = "[N,C], then 1, 2 or 3 spatial dims."},
                    {.name = "size",
                     .kind = Kind::kInts,
                     .fallback = None(),
                     .is_size = true,
                     .doc = "One for all spatial dims, or one for each."},
                    {.name = "scale_factor",
                     .kind = Kind::kFloats,
                     .fallback = None(),
                     .doc = "One for all spatial dims, or one for each."}});
  op.result =
      "The dtype, N and C of input. Each spatial dim is size, or floor(in * "
      "scale_factor) in double. A result of nearest elements that the library "
      "allocates is channels-last if input is, and is not also contiguous.";
  op.errors =
      "Exactly one of size and scale_factor must be given, and be positive; "
      "else it is a value error. It is a shape error if a spatial dim is empty "
      "in only one of input and the result.";
  if (!op.internal) op.result_layout = KeepChannelsLast;
  op.always_keeps_layout = !op.internal;
  return op;
}

std::vector<Op> Define() {
  using Kind = Param::Kind;
  const Param exact = {
      .name = "exact",
      .kind = Kind::kBool,
      .fallback = false,
      .keyword_only = true,
      .doc = "Takes i+0.5 for i, which lines up the cells' centres."};
  const auto lower = [](const Call& call, Lowering& lowering) {
    return Upsample(call, lowering);
  };
  return {
      Complete(
          {.name = "upsample_nearest",
           .summary = "Resizes the spatial dims, up or down. Index i of the "
                      "result is index min(floor(i*r), in-1) of input, "
                      "computed in f32, where r is in/size or 1/scale_factor.",
           .params = {exact},
           .example = {{"i32:[[[1,2,3]]]", "size=5"}, "i32:[[[1,1,2,2,3]]]"},
           .infer = Infer,
           .lower = lower}),
      Complete({.name = kChannelsLast,
                .internal = true,
                .summary = "upsample_nearest, with the channels last.",
                .params = {exact},
                .infer = Infer,
                .lower = lower}),
      Complete(
          {.name = "interpolate",
           .summary =
               "Resizes the spatial dims as upsample_nearest does, or else by "
               "resample at the positions (i+0.5)*r - 0.5, with the same r.",
           .params =
               {{.name = "mode",
                 .kind = Kind::kChoice,
                 .choices = {"nearest", "nearest-exact", "linear", "bilinear",
                             "trilinear"},
                 .fallback = std::string("nearest"),
                 .doc =
                     "nearest-exact is upsample_nearest with exact. The last "
                     "three are for floats with 1, 2 and 3 spatial dims."},
                {.name = "align_corners",
                 .kind = Kind::kBool,
                 .fallback = false,
                 .doc =
                     "Makes the positions of a linear mode i*(in-1)/(out-1)."}},
           .example = {{"i32:[[[[1,2,3]]]]", "scale_factor=2,1.7",
                        "mode=nearest-exact"},
                       "i32:[[[[1,1,2,3,3],[1,1,2,3,3]]]]"},
           .infer = InferInterpolate,
           .define = Interpolate})};
}

const OpRegistration kRegistration(Define);

}  // namespace
}  // namespace sj
