#include "ops/engines/map/map_kernel.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "ops/core/result_layout.h"
#include "ops/engines/loop_nest.h"
#include "ops/engines/map/tiling.h"
#include "shape/condition.h"

namespace sj {
namespace {

// What is true of the nest in every run.
struct NestFacts {
  Fact rank;
  Fact width;                 // The size of loop 0.
  std::vector<Fact> strides;  // In loop 0: the output's, then the inputs'.
};

// For each input: 1 if it steps along the output's dim `d`, 0 if it is
// broadcast there. Nothing if that depends on a symbol.
std::optional<std::vector<Fact>> StepsAlong(absl::Span<const Operand> inputs,
                                            const Shape& shape, size_t d) {
  std::vector<Fact> steps = {Fact::Exactly(1)};
  for (const Operand& input : inputs) {
    const Shape& own = input.type.shape;
    const size_t missing = shape.size() - own.size();
    const Dim size = d < missing ? 1 : own[d - missing];
    const bool broadcast = Eq(size, 1).IsProved();
    if (!broadcast && !Eq(size, shape[d]).IsProved()) return std::nullopt;
    steps.push_back(Fact::Exactly(broadcast ? 0 : 1));
  }
  return steps;
}

// Follows BuildNest through the trailing dims for as long as it can be proved
// what that will do.
NestFacts ProveNestFacts(const Lowering& lowering,
                         absl::Span<const Operand> inputs,
                         const Operand& output) {
  NestFacts unknown = {.strides = std::vector<Fact>(inputs.size() + 1)};
  if (!lowering.specialize() || output.strided ||
      std::ranges::any_of(inputs, &Operand::strided)) {
    return unknown;
  }
  const Shape& shape = output.type.shape;
  std::optional<std::vector<Fact>> strides;
  Dim width = 1;
  for (size_t d = shape.size(); d-- > 0;) {
    if (Eq(shape[d], 1).IsProved()) continue;
    const auto steps = StepsAlong(inputs, shape, d);
    if (steps && (!strides || steps == strides)) {
      strides = steps;
      width = width * shape[d];
      continue;
    }
    // Dims of size 1 vanish, and what lies on either side may then merge.
    if (!strides || Eq(width, 1).truth() != Truth::kFalse) return unknown;
    const bool ends_here = steps && Eq(shape[d], 1).truth() == Truth::kFalse;
    if (!ends_here) width = width * Dim::Symbol("", {.min = 1});
    return {.width = lowering.FactOf(width), .strides = *strides};
  }
  return {.rank = Fact::Exactly(1),
          .width = lowering.FactOf(width),
          .strides = strides.value_or(
              std::vector(inputs.size() + 1, Fact::Exactly(1)))};
}

void BuildMapNest(absl::Span<const TensorView> inputs, const TensorView& output,
                  kernel::Nest& nest) {
  bool flat = output.contiguous();
  nest.strides[0][0] = 1;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const bool whole = inputs[i].count == output.count;
    flat = flat && inputs[i].contiguous() && (whole || inputs[i].count == 1);
    nest.strides[0][i + 1] = whole ? 1 : 0;
  }
  if (flat) {
    nest.rank = 1;
    nest.count = nest.sizes[0] = output.count;
    return;
  }
  std::array<DimArray, kernel::kMaxOperands> strides = {output.Strides()};
  for (size_t i = 0; i < inputs.size(); ++i)
    strides[i + 1] = BroadcastStrides(inputs[i], output.rank);
  BuildNest(output.shape(), {strides.data(), inputs.size() + 1},
            LoopOrder::kFirstOperand, nest);
}

}  // namespace

MapKernel::MapKernel(Lowering& lowering, KernelSpec spec,
                     const MapFunction& function, std::vector<Operand> inputs,
                     DType operand_dtype, DType result_dtype,
                     const Operand& output)
    : inputs_(std::move(inputs)),
      work_(SizeOf(output.type.dtype)),
      widest_(work_),
      is_copy_(function.name == "Identity" &&
               inputs_.front().type.dtype == output.type.dtype) {
  std::vector<DType> dtypes;
  for (const Operand& input : inputs_) {
    dtypes.push_back(input.type.dtype);
    work_ += SizeOf(input.type.dtype);
    widest_ = std::max(widest_, SizeOf(input.type.dtype));
  }
  work_ *= function.cost;
  const NestFacts facts = ProveNestFacts(lowering, inputs_, output);
  function.DeclareIn(spec);
  spec.SetMember("Function",
                 absl::StrCat("using Function = ", function.name, ";"),
                 function.shown_name())
      .SetTypes("Inputs", dtypes)
      .SetType("Operand", operand_dtype)
      .SetType("Result", result_dtype)
      .SetType("Output", output.type.dtype)
      .SetFact("Rank", facts.rank)
      .SetFact("Width", facts.width)
      .SetFacts("Strides", facts.strides);
  kernels_ = lowering.AddKernels(std::move(spec));
}

Geometry MapKernel::FillArgs(const Launch& launch,
                             absl::Span<const TensorView> inputs,
                             const TensorView& output,
                             kernel::MapArgs& args) const {
  const kernel::Nest& nest = args.nest;
  BuildMapNest(inputs, output, args.nest);
  args.output = output.data;
  int64_t traffic = output.Bytes();
  // A loop this simple gains from a cache until that is quite full.
  constexpr int64_t kFullCache = kCacheBytes / 3 * 4;
  for (const TensorView& input : inputs) {
    traffic += std::min(input.Bytes(), kFullCache);
  }
  args.prefetch = traffic > kFullCache;
  args.stream = args.prefetch && output.Bytes() >= kStreamingBytes;
  for (size_t i = 0; i < inputs.size(); ++i) {
    args.inputs[i] = {inputs[i].data, inputs_[i].scalar};
    // In place, the lines are in the cache already.
    args.stream = args.stream && inputs[i].data != output.data;
  }
  if (!launch.device().target.is_gpu()) {
    const int64_t tasks = launch.TasksFor(nest.count, work_);
    args.tiling = ChooseTiling(
        nest, {static_cast<int>(inputs.size()) + 1, widest_, tasks, is_copy_});
    return {std::min(tasks, args.tiling.count)};
  }

  const int lanes = kernel::kPackBytes / widest_;
  args.narrow = IsNarrow(nest, inputs.size() + 1);
  args.packed = nest.count >= lanes && IsPackable(nest, 0, output, lanes);
  for (size_t i = 0; i < inputs.size(); ++i) {
    args.packed = args.packed && (nest.strides[0][i + 1] == 0 ||
                                  IsPackable(nest, i + 1, inputs[i], lanes));
  }
  return launch.GridFor(args.packed ? nest.count / lanes : nest.count);
}

Geometry MapKernel::FillArgs(const Launch& launch,
                             absl::Span<const TensorView> inputs,
                             absl::Span<const int64_t> shape,
                             kernel::MapArgs& args) const {
  const std::optional<DimArray> strides = FollowInputs(inputs, shape);
  TensorView values = {.sizes = shape.data(),
                       .strides = strides ? strides->data() : nullptr,
                       .count = 1,
                       .rank = static_cast<int32_t>(shape.size())};
  for (const int64_t size : shape) values.count *= size;
  return FillArgs(launch, inputs, values, args);
}

absl::Status MapKernel::Run(Launch& launch, absl::Span<const TensorView> inputs,
                            const TensorView& output,
                            const uint32_t* skip) const {
  if (output.count == 0) return absl::OkStatus();
  kernel::MapArgs args;
  args.skip = skip;
  const Geometry geometry = FillArgs(launch, inputs, output, args);
  return launch.Run(kernels_[0], geometry, args);
}

}  // namespace sj
