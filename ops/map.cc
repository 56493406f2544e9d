#include "ops/map.h"

#include <algorithm>
#include <array>
#include <utility>

#include "ops/loop_nest.h"
#include "shape/condition.h"
#include "templates/common/map_args.h"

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

KernelSet AddMapKernel(Lowering& lowering, const MapFunction& function,
                       absl::Span<const DType> inputs, DType operand,
                       DType result, DType output, const NestFacts& facts) {
  return lowering.AddKernels(KernelSpec(lowering.Template("map.h"), {"Map"})
                                 .Include(function.header)
                                 .SetClass("Function", function.name)
                                 .SetTypes("Inputs", inputs)
                                 .SetType("Operand", operand)
                                 .SetType("Result", result)
                                 .SetType("Output", output)
                                 .SetFact("Rank", facts.rank)
                                 .SetFact("Width", facts.width)
                                 .SetFacts("Strides", facts.strides));
}

// Whether a GPU can take loop 0 in aligned packs of `lanes` elements.
bool IsPackable(const kernel::Nest& nest,
                absl::Span<const TensorView* const> views, int lanes) {
  if (nest.rank > 1 && nest.sizes[0] % lanes != 0) return false;
  for (size_t i = 0; i < views.size(); ++i) {
    if (i > 0 && nest.strides[0][i] == 0) continue;
    const auto address = reinterpret_cast<uintptr_t>(views[i]->data);
    if (nest.strides[0][i] != 1 ||
        address % (lanes * SizeOf(views[i]->dtype)) != 0) {
      return false;
    }
    for (int loop = 1; loop < nest.rank; ++loop) {
      if (nest.strides[loop][i] % lanes != 0) return false;
    }
  }
  return true;
}

// `views` is the output, then the inputs. `args` holds the inputs' sources
// and `skip`.
absl::Status LaunchMap(Launch& launch, KernelSet kernels,
                       absl::Span<const TensorView* const> views, MapCost cost,
                       kernel::MapArgs& args) {
  const TensorView& output = *views[0];
  if (output.count == 0) return absl::OkStatus();
  kernel::Nest& nest = args.nest;
  bool flat = true;
  bool in_place = false;
  for (size_t i = 0; i < views.size(); ++i) {
    const bool whole = views[i]->count == output.count;
    flat = flat && views[i]->contiguous() && (whole || views[i]->count == 1);
    in_place = in_place || (i > 0 && views[i]->data == output.data);
    nest.strides[0][i] = whole ? 1 : 0;
  }
  if (flat) {
    nest.rank = 1;
    nest.count = nest.sizes[0] = output.count;
  } else {
    std::array<DimArray, kernel::kMaxOperands> strides;
    for (size_t i = 0; i < views.size(); ++i) {
      strides[i] = BroadcastStrides(*views[i], output.rank);
    }
    BuildNest(output.shape(), {strides.data(), views.size()},
              LoopOrder::kFirstOperand, nest);
  }
  args.output = output.data;
  if (!launch.device().target.is_gpu()) {
    args.stream = output.Bytes() >= kStreamingBytes && !in_place;
    return launch.Run(kernels[0], {launch.TasksFor(nest.count, cost.bytes)},
                      args);
  }
  const int lanes = kernel::kPackBytes / cost.widest;
  args.narrow = IsNarrow(nest, views.size());
  args.packed = nest.count >= lanes && IsPackable(nest, views, lanes);
  return launch.Run(
      kernels[0], launch.GridFor(args.packed ? nest.count / lanes : nest.count),
      args);
}

// One kernel moves all dtypes of a size.
DType IntegerOfSameSize(DType dtype) {
  return *std::ranges::find_if(kDTypes, [&](DType other) {
    return KindOf(other) == DTypeKind::kInteger &&
           SizeOf(other) == SizeOf(dtype);
  });
}

}  // namespace

Map::Map(Lowering& lowering, const MapFunction& function,
         std::vector<Operand> inputs, DType operand_dtype, DType result_dtype,
         Operand output)
    : inputs_(std::move(inputs)),
      output_(std::move(output)),
      cost_{SizeOf(output_.type.dtype), SizeOf(output_.type.dtype)} {
  std::vector<DType> dtypes;
  for (const Operand& input : inputs_) {
    dtypes.push_back(input.type.dtype);
    cost_.bytes += SizeOf(input.type.dtype);
    cost_.widest = std::max(cost_.widest, SizeOf(input.type.dtype));
    lowering.AllowInPlace(input);
  }
  cost_.bytes *= function.cost;
  kernels_ = AddMapKernel(lowering, function, dtypes, operand_dtype,
                          result_dtype, output_.type.dtype,
                          ProveNestFacts(lowering, inputs_, output_));
}

[[gnu::flatten]] absl::Status Map::operator()(Launch& launch) const {
  kernel::MapArgs args;
  std::array<const TensorView*, kernel::kMaxOperands> views = {
      &launch[output_]};
  args.skip = nullptr;
  size_t count = 0;
  for (const Operand& input : inputs_) {
    args.inputs[count] = launch.SourceOf(input);
    views[++count] = &launch[input];
  }
  return LaunchMap(launch, kernels_, {views.data(), count + 1}, cost_, args);
}

Copier::Copier(Lowering& lowering, DType dtype) {
  const DType bits = IntegerOfSameSize(dtype);
  kernels_ = AddMapKernel(lowering, {"common/functors.h", "Identity"}, {bits},
                          bits, bits, bits, {.strides = std::vector<Fact>(2)});
}

absl::Status Copier::Run(Launch& launch, const TensorView& from,
                         const TensorView& to, const uint32_t* skip) const {
  kernel::MapArgs args;
  args.inputs[0] = {from.data, 0};
  args.skip = skip;
  return LaunchMap(launch, kernels_, {&to, &from},
                   {2 * SizeOf(to.dtype), SizeOf(to.dtype)}, args);
}

}  // namespace sj
