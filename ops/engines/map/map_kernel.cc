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
  std::vector<Fact> strides;  // In loop 0: the outputs', then the inputs'.
};

// For each operand: 1 if it steps along dim `d` of `shape`, 0 if it is
// broadcast there. Nothing if that depends on a symbol.
std::optional<std::vector<Fact>> StepsAlong(absl::Span<const Operand> operands,
                                            const Shape& shape, size_t d) {
  std::vector<Fact> steps;
  for (const Operand& operand : operands) {
    const Shape& own = operand.type.shape;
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
                         absl::Span<const Operand> operands) {
  NestFacts unknown = {.strides = std::vector<Fact>(operands.size())};
  if (!lowering.specialize() ||
      std::ranges::any_of(operands, &Operand::strided)) {
    return unknown;
  }
  const Shape& shape = operands.front().type.shape;
  std::optional<std::vector<Fact>> strides;
  Dim width = 1;
  for (size_t d = shape.size(); d-- > 0;) {
    if (Eq(shape[d], 1).IsProved()) continue;
    const auto steps = StepsAlong(operands, shape, d);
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
          .strides =
              strides.value_or(std::vector(operands.size(), Fact::Exactly(1)))};
}

// Calls visit(the operand's number, its view) for the outputs and the inputs.
template <typename Visit>
void ForEachView(absl::Span<const TensorView> inputs,
                 absl::Span<const TensorView> outputs, Visit visit) {
  int operand = 0;
  for (const TensorView& output : outputs) visit(operand++, output);
  for (const TensorView& input : inputs) visit(operand++, input);
}

void BuildMapLoops(absl::Span<const TensorView> inputs,
                   absl::Span<const TensorView> outputs,
                   kernel::MapNest& nest) {
  const TensorView& first = outputs.front();
  bool flat = true;
  ForEachView(inputs, outputs, [&](int i, const TensorView& view) {
    const bool whole = view.count == first.count;
    flat = flat && view.contiguous() && (whole || view.count == 1);
    nest.stride(0, i) = whole ? 1 : 0;
  });
  if (flat) {
    nest.rank = 1;
    nest.count = nest.sizes[0] = first.count;
    return;
  }
  std::array<DimArray, kernel::kMaxChainTensors> strides;
  ForEachView(inputs, outputs, [&](int i, const TensorView& view) {
    strides[i] = BroadcastStrides(view, first.rank);
  });
  BuildNest(first.shape(), {strides.data(), inputs.size() + outputs.size()},
            LoopOrder::kFirstOperand, nest);
}

}  // namespace

MapKernel::MapKernel(Lowering& lowering, KernelSpec spec,
                     const MapFunction& function, std::vector<Operand> inputs,
                     DType operand_dtype, DType result_dtype,
                     absl::Span<const Operand> outputs)
    : inputs_(std::move(inputs)),
      is_copy_(function.name == "Identity" &&
               inputs_.front().type.dtype == outputs.front().type.dtype) {
  std::vector<Operand> operands(outputs.begin(), outputs.end());
  operands.insert(operands.end(), inputs_.begin(), inputs_.end());
  std::vector<DType> dtypes;
  for (const Operand& operand : operands) {
    const int bytes = SizeOf(dtypes.emplace_back(operand.type.dtype));
    element_bytes_.push_back(bytes);
    work_ += bytes * function.cost;
    widest_ = std::max(widest_, bytes);
  }
  const absl::Span<const DType> all = dtypes;
  function.DeclareIn(spec);
  spec.SetMember("Function",
                 absl::StrCat("using Function = ", function.name, ";"),
                 function.shown_name())
      .SetTypes("Inputs", all.last(inputs_.size()))
      .SetType("Operand", operand_dtype)
      .SetType("Result", result_dtype)
      .SetType("Output", all.front())
      .SetTypes("Kept", all.subspan(1, outputs.size() - 1));
  if (lowering.target().is_gpu()) {
    const NestFacts facts = ProveNestFacts(lowering, operands);
    spec.SetFact("Rank", facts.rank)
        .SetFact("Width", facts.width)
        .SetFacts("Strides", facts.strides);
  } else {
    // Facts would not help, since the one loop is the same for all sizes.
    spec.SetMember("kIsCopy",
                   absl::StrCat("static constexpr bool kIsCopy = ",
                                is_copy_ ? "true;" : "false;"),
                   /*summary=*/"");
  }
  kernels_ = lowering.AddKernels(std::move(spec));
}

Geometry MapKernel::FillArgs(const Launch& launch,
                             absl::Span<const TensorView> inputs,
                             absl::Span<const TensorView> outputs,
                             kernel::MapArgs& args) const {
  kernel::MapNest& nest = args.nest;
  nest.outputs = static_cast<int32_t>(outputs.size());
  nest.operands.Resize(static_cast<int>(element_bytes_.size()));
  ForEachView(inputs, outputs, [&](int i, const TensorView& view) {
    nest.operands[i].source = {
        view.data, i < nest.outputs ? 0 : inputs_[i - nest.outputs].scalar};
    nest.operands[i].element_bytes = element_bytes_[i];
  });
  BuildMapLoops(inputs, outputs, nest);
  return launch.device().target.is_gpu()
             ? FillForGpu(launch, inputs, outputs, args)
             : FillForCpu(launch, inputs, outputs, args);
}

Geometry MapKernel::FillForCpu(const Launch& launch,
                               absl::Span<const TensorView> inputs,
                               absl::Span<const TensorView> outputs,
                               kernel::MapArgs& args) const {
  // A loop this simple gains from a cache until that is quite full.
  constexpr int64_t kFullCache = kCacheBytes / 3 * 4;
  int64_t read = 0;
  int64_t written = 0;
  args.in_place = false;
  for (const TensorView& input : inputs) {
    read += std::min(input.Bytes(), kFullCache);
  }
  for (const TensorView& output : outputs) {
    written += std::min(output.Bytes(), kFullCache + 1);
    for (const TensorView& input : inputs) {
      args.in_place |= input.data == output.data;
    }
  }
  args.prefetch = read + written > kFullCache;
  // In place, the lines are in the cache already.
  args.stream = args.prefetch && written >= kStreamingBytes && !args.in_place &&
                outputs.front().data != nullptr;
  const int64_t tasks = launch.TasksFor(args.nest.count, work_);
  args.tiling = ChooseTiling(args.nest, {widest_, tasks, is_copy_});
  return {std::min(tasks, args.tiling.count)};
}

Geometry MapKernel::FillForGpu(const Launch& launch,
                               absl::Span<const TensorView> inputs,
                               absl::Span<const TensorView> outputs,
                               kernel::MapArgs& args) const {
  const kernel::MapNest& nest = args.nest;
  const int lanes = kernel::kPackBytes / widest_;
  args.narrow = IsNarrow(nest, nest.operands.size());
  args.packed = nest.count >= lanes;
  ForEachView(inputs, outputs, [&](int i, const TensorView& view) {
    args.packed = args.packed &&
                  (nest.stride(0, i) == 0 || IsPackable(nest, i, view, lanes));
  });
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
  return FillArgs(launch, inputs, {&values, 1}, args);
}

absl::Status MapKernel::Run(Launch& launch, absl::Span<const TensorView> inputs,
                            absl::Span<const TensorView> outputs,
                            const uint32_t* skip) const {
  if (outputs.front().count == 0) return absl::OkStatus();
  kernel::MapArgs args;
  args.skip = skip;
  const Geometry geometry = FillArgs(launch, inputs, outputs, args);
  return launch.Run(kernels_[0], geometry, args);
}

}  // namespace sj
