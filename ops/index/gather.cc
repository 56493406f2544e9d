#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <utility>
#include <vector>

#include "ops/core/inference.h"
#include "ops/core/launch.h"
#include "ops/core/op.h"
#include "ops/engines/index_check.h"
#include "ops/engines/loop_nest.h"
#include "ops/engines/map/map.h"
#include "templates/common/gather_args.h"

namespace sj {
namespace {

absl::Status Infer(const Call& call, Inference& inference) {
  TensorType result = call.Tensor("input").type;
  if (result.rank() == 0) {
    return inference.Refuse(kShapeError, "input must not be 0-d");
  }
  SJ_ASSIGN_OR_RETURN(const int axis, inference.Axis("axis", result.rank()));
  const Shape& indices = call.Tensor("indices").type.shape;
  result.shape.insert(result.shape.erase(result.shape.begin() + axis),
                      indices.begin(), indices.end());
  return inference.AddOutput(std::move(result));
}

// Takes the loop of the least `rank`, or the innermost of several, out of the
// nest. A loop whose rank is nothing does not qualify.
template <typename Rank>
kernel::GatherLoop TakeLoop(kernel::Nest& nest, int operand, Rank rank) {
  int best = -1;
  for (int loop = 0; loop < nest.rank; ++loop) {
    if (nest.sizes[loop] == 1 || !rank(loop)) continue;
    if (best < 0 || rank(loop) < rank(best)) best = loop;
  }
  if (best < 0) return {.size = 1, .tile = 1};
  const int64_t size = std::exchange(nest.sizes[best], 1);
  nest.count /= size;
  return {size, size, nest.strides[best][kernel::kGatherOutput],
          nest.strides[best][operand]};
}

// The output is written in order, as far as the loops of a tile go.
void ChooseTileLoops(kernel::CpuGatherArgs& args) {
  using Rank = std::optional<int64_t>;
  kernel::Nest& nest = args.nest;
  const auto picks = [&](int loop) {
    return nest.strides[loop][kernel::kGatherIndices] != 0;
  };
  args.run = TakeLoop(nest, kernel::kGatherInput, [&](int loop) {
    return loop == 0 && !picks(loop) ? Rank(0) : std::nullopt;
  });
  args.picks = TakeLoop(nest, kernel::kGatherIndices, [&](int loop) {
    constexpr int64_t kEnough = 16;
    return picks(loop) ? Rank(-std::min(nest.sizes[loop], kEnough))
                       : std::nullopt;
  });
  args.repeats = TakeLoop(nest, kernel::kGatherInput, [&](int loop) {
    return picks(loop)
               ? std::nullopt
               : Rank(std::abs(nest.strides[loop][kernel::kGatherInput]));
  });
}

kernel::GatherMethod ChooseMethod(const kernel::CpuGatherArgs& args) {
  using enum kernel::GatherMethod;
  constexpr int64_t kWorthTransposing = 8;
  const bool transposes =
      args.repeats.step == 1 && args.repeats.size >= kWorthTransposing;
  if (args.run.size == 1) {
    return transposes && args.picks.size >= kWorthTransposing
               ? kTransposedElements
               : kElements;
  }
  if (args.run.step == 1 && args.run.output_step == 1) return kContiguousRuns;
  return transposes ? kTransposedRuns : kStridedRuns;
}

// A cache line of the input should be used up before it leaves the cache.
void ChooseTileSizes(int element_bytes, kernel::CpuGatherArgs& args) {
  using enum kernel::GatherMethod;
  constexpr int64_t kLinesInUse = 64;
  const int64_t line = 64 / element_bytes;
  const int64_t elements = (int64_t{64} << 10) / element_bytes;
  const int64_t transposed = kernel::kGatherBufferBytes / element_bytes;
  const auto limit = [](kernel::GatherLoop& loop, int64_t most) {
    loop.tile = std::clamp<int64_t>(most, 1, loop.tile);
  };
  if (args.method == kTransposedElements) {
    limit(args.repeats, transposed / kLinesInUse);
    limit(args.picks,
          std::min(transposed / args.repeats.tile, 4 * kLinesInUse));
    return;
  }
  if (args.method == kTransposedRuns) {
    limit(args.repeats, transposed / kLinesInUse);
    limit(args.run, transposed / args.repeats.tile);
    limit(args.picks, kLinesInUse / 4);
    return;
  }
  limit(args.run, std::abs(args.run.step) >= line ? kLinesInUse / 2 : elements);
  limit(args.picks,
        std::min(elements / args.run.tile, kernel::kMaxGatherPicks));
  limit(args.repeats, elements / (args.run.tile * args.picks.tile));
  // All picks come before the next repeats, whose slices should stay cached.
  if (args.picks.tile < args.picks.size &&
      std::abs(args.repeats.step) >= line) {
    limit(args.repeats, 4 * elements / std::max<int64_t>(args.axis.size, 1));
  }
}

class Gather {
 public:
  Gather(const Call& call, Lowering& lowering)
      : input_(call.Tensor("input")),
        indices_(call.Tensor("indices")),
        output_(lowering.output()),
        axis_(WrapAxis(call.Int("axis"), input_.type.rank())),
        kernels_(lowering.AddKernels(Spec(lowering))) {
    if (lowering.target().is_gpu()) {
      failed_ = lowering.AddScratch({.dtype = DType::kI32});
    }
  }

  absl::Status operator()(Launch& launch) const {
    const TensorView& output = launch[output_];
    if (output.count == 0) return absl::OkStatus();
    // The gather finds bad indices too, but only after it has written.
    uint32_t* failed = nullptr;
    if (!output.fresh) {
      failed = DataOf<uint32_t>(launch[failed_]);
      SJ_RETURN_IF_ERROR(CheckIndices(launch, kernels_[kCheck],
                                      launch[indices_],
                                      launch[input_].sizes[axis_], failed));
    }
    return launch.device().target.is_gpu() ? RunOnGpu(launch, failed)
                                           : RunOnCpu(launch);
  }

 private:
  enum : uint8_t { kGather, kCheck };

  KernelSpec Spec(const Lowering& lowering) const {
    KernelSpec spec(lowering.Template("gather.h"), {"Gather", "CheckIndices"});
    spec.SetType("Element", IntegerOfSameSize(input_.type.dtype))
        .SetType("Index", indices_.type.dtype);
    if (lowering.target().is_gpu()) return spec;
    // As for the rows of an embedding, which then need no other method's code.
    const Dim slice =
        Product(absl::MakeConstSpan(input_.type.shape).subspan(axis_ + 1));
    const bool copies_runs = lowering.specialize() && !input_.strided &&
                             !output_.strided && Lt(1, slice).IsProved();
    constexpr auto kRuns =
        static_cast<int64_t>(kernel::GatherMethod::kContiguousRuns);
    return spec.SetFact("Method", copies_runs ? Fact::Exactly(kRuns) : Fact());
  }

  absl::Status RunOnCpu(Launch& launch) const {
    const TensorView& output = launch[output_];
    const int bytes = SizeOf(output.dtype);
    kernel::CpuGatherArgs args;
    FillArgs(launch, args);
    ChooseTileLoops(args);
    args.method = ChooseMethod(args);
    ChooseTileSizes(bytes, args);
    // Each run, or lone element, costs about as much as moving this many bytes.
    constexpr int64_t kBytesPerRun = 32;
    const int64_t run = args.run.step == 1 ? args.run.size : 1;
    const int64_t tasks =
        launch.TasksFor(output.count, 2 * bytes + kBytesPerRun / run);
    return launch.Run(kernels_[kGather], {tasks}, args);
  }

  absl::Status RunOnGpu(Launch& launch, const uint32_t* skip) const {
    const TensorView& output = launch[output_];
    const int lanes = kernel::kPackBytes / SizeOf(output.dtype);
    kernel::GpuGatherArgs args;
    FillArgs(launch, args);
    const kernel::Nest& nest = args.nest;
    args.skip = skip;
    args.narrow = IsNarrow(nest, kernel::kGatherOperands);
    args.packed = nest.strides[0][kernel::kGatherIndices] == 0 &&
                  nest.sizes[0] % lanes == 0 && args.axis.stride % lanes == 0 &&
                  IsPackable(nest, kernel::kGatherOutput, output, lanes) &&
                  IsPackable(nest, kernel::kGatherInput, launch[input_], lanes);
    return launch.Run(
        kernels_[kGather],
        launch.GridFor(args.packed ? nest.count / lanes : nest.count), args);
  }

  void FillArgs(Launch& launch, kernel::GatherArgs& args) const {
    const TensorView& input = launch[input_];
    const TensorView& indices = launch[indices_];
    const TensorView& output = launch[output_];
    args.output = output.data;
    args.input = input.data;
    args.indices = indices.data;
    args.axis = {input.sizes[axis_], input.Strides()[axis_]};
    args.fault = launch.fault_sink();
    BuildGatherNest(input, indices, output, args.nest);
  }

  // The indices step through their own dims of the output, and the input
  // through the others.
  void BuildGatherNest(const TensorView& input, const TensorView& indices,
                       const TensorView& output, kernel::Nest& nest) const {
    std::array<DimArray, kernel::kGatherOperands> strides = {output.Strides()};
    const DimArray own = input.Strides();
    DimArray& spread = strides[kernel::kGatherInput];
    std::copy_n(own.begin(), axis_, spread.begin());
    std::copy_n(own.begin() + axis_ + 1, input.rank - axis_ - 1,
                spread.begin() + axis_ + indices.rank);
    std::copy_n(indices.Strides().begin(), indices.rank,
                strides[kernel::kGatherIndices].begin() + axis_);
    BuildNest(output.shape(), strides, LoopOrder::kFirstOperand, nest);
  }

  Operand input_;
  Operand indices_;
  Operand output_;
  Operand failed_;  // For GPUs.
  int axis_;
  KernelSet kernels_;
};

std::vector<Op> Define() {
  using Kind = Param::Kind;
  return {{
      .name = "gather",
      .summary = "Picks the slices of input along axis that indices names, as "
                 "numpy.take and ONNX's Gather do.",
      .params = {{.name = "input", .kind = Kind::kTensor},
                 {.name = "indices",
                  .kind = Kind::kTensor,
                  .dtypes = kIndexDTypes,
                  .doc = "Of any rank. -size..-1 counts from the end."},
                 {.name = "axis", .kind = Kind::kInt, .fallback = int64_t{0}}},
      .result = "The shape of input, with the dims of indices in place of "
                "axis. The dtype of input.",
      .errors = "An index outside -size..size-1 is an index error, unless the "
                "result is empty. A 0-d input is a shape error.",
      .example = {{"i32:[[1,2],[3,4],[5,6]]", "i64:[2,0,-1]"},
                  "i32:[[5,6],[1,2],[5,6]]"},
      .fault = {kIndexError,
                "indices holds $0, which is out of range for a dim of size $1"},
      .infer = Infer,
      .lower = [](const Call& call,
                  Lowering& lowering) { return Gather(call, lowering); },
      .is_indexed = true,
  }};
}

const OpRegistration kRegistration(Define);

}  // namespace
}  // namespace sj
