// upsample_nearest and interpolate, which differ only in how they are called.

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <string>
#include <utility>
#include <vector>

#include "ops/core/inference.h"
#include "ops/core/launch.h"
#include "ops/core/op.h"
#include "ops/engines/loop_nest.h"
#include "ops/engines/map/map.h"
#include "templates/common/upsample_args.h"

namespace sj {
namespace {

// The batch and the channels come first.
constexpr int kFirstSpatialDim = 2;

// A single number serves every spatial dim.
template <typename T>
T ForDim(const std::vector<T>& values, int dim) {
  return values[values.size() == 1 ? 0 : dim - kFirstSpatialDim];
}

absl::Status CheckArguments(const Call& call, const Inference& inference) {
  const int rank = call.Tensor("input").type.rank();
  if (rank <= kFirstSpatialDim || rank > kernel::kMaxUpsampleRank) {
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
  if (is_list && std::ssize(values) != rank - kFirstSpatialDim) {
    return refuse("have one number for each spatial dim, and input has ",
                  rank - kFirstSpatialDim);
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
  for (int d = kFirstSpatialDim; d < result.rank(); ++d) {
    const Dim size = result.shape[d];
    if (call.Has("size")) {
      SJ_RETURN_IF_ERROR(inference.Require(Le(1, size), "input dim ", d, " (",
                                           size, ") must not be empty"));
      result.shape[d] = ForDim(call.Dims("size"), d);
      SJ_RETURN_IF_ERROR(inference.Require(Le(1, result.shape[d]), "size (",
                                           result.shape[d],
                                           ") must be positive"));
      continue;
    }
    const double scale = ForDim(call.Floats("scale_factor"), d);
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
  Upsample(const Call& call, Lowering& lowering, bool exact)
      : input_(call.Tensor("input")),
        output_(lowering.output()),
        shift_(exact ? 0.5F : 0),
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
      if (d >= kFirstSpatialDim) SetRule(d, args.loops[d]);
    }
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
  float shift_;
  KernelSet kernels_;
};

// `rounding` is the parameter that chooses between the two rules.
Op Define(std::string name, std::string summary, Param rounding,
          bool (*is_exact)(const Call&), Op::Example example) {
  using Kind = Param::Kind;
  return {
      .name = std::move(name),
      .summary = std::move(summary),
      .params = {{.name = "input",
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
                  .doc = "One for all spatial dims, or one for each."},
                 std::move(rounding)},
      .result =
          "The dtype, N and C of input. Each spatial dim is size, or "
          "floor(in * scale_factor) in double. A result that the library "
          "allocates is channels-last if input is, and is not also "
          "contiguous.",
      .errors =
          "Exactly one of size and scale_factor must be given, and be "
          "positive; else it is a value error. It is a shape error if a "
          "spatial dim is empty in only one of input and the result.",
      .example = std::move(example),
      .result_layout = KeepChannelsLast,
      .always_keeps_layout = true,
      .infer = Infer,
      .lower =
          [is_exact](const Call& call, Lowering& lowering) {
            return Upsample(call, lowering, is_exact(call));
          },
  };
}

std::vector<Op> DefineBoth() {
  return {
      Define("upsample_nearest",
             "Resizes the spatial dims, up or down. Index i of the result is "
             "index min(floor(i*r), in-1) of input, computed in f32, where r "
             "is in/size or 1/scale_factor.",
             {.name = "exact",
              .kind = Param::Kind::kBool,
              .fallback = false,
              .keyword_only = true,
              .doc = "Takes i+0.5 for i, which lines up the cells' centres."},
             [](const Call& call) { return call.Bool("exact"); },
             {{"i32:[[[1,2,3]]]", "size=5"}, "i32:[[[1,1,2,2,3]]]"}),
      Define("interpolate",
             "Resizes the spatial dims as upsample_nearest does.",
             {.name = "mode",
              .kind = Param::Kind::kChoice,
              .choices = {"nearest", "nearest-exact"},
              .fallback = std::string("nearest"),
              .doc = "nearest-exact is upsample_nearest with exact."},
             [](const Call& call) { return call.Choice("mode") != "nearest"; },
             {{"i32:[[[[1,2,3]]]]", "scale_factor=2,1.7", "mode=nearest-exact"},
              "i32:[[[[1,1,2,3,3],[1,1,2,3,3]]]]"})};
}

const OpRegistration kRegistration(DefineBoth);

}  // namespace
}  // namespace sj
