#include "ops/engines/rows/rows.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <utility>

#include "ops/core/expression.h"
#include "ops/core/launch.h"
#include "ops/engines/loop_nest.h"
#include "shape/broadcast.h"
#include "templates/common/row_args.h"

namespace sj {
namespace {

// The product of the sizes of `dims`.
Dim CountAlong(const TensorType& type, DimSet dims) {
  Dim count = 1;
  for (int d = 0; d < type.rank(); ++d) {
    if (dims[d]) count = count * type.shape[d];
  }
  return count;
}

// Scratch memory for `width` Totals from each tile of each split row, if no
// tile is shorter than `tile_length`. Rows that are shorter take none.
TensorType PartialsOfTiles(const RowProblem& problem, int64_t tile_length,
                           int64_t width) {
  const TensorType& input = problem.input.type;
  // Twice the whole tiles leaves room for the last, and for later launches.
  return {problem.total_dtype,
          {CountAlong(input, ~problem.dims) *
               FloorDiv(CountAlong(input, problem.dims), tile_length),
           2 * width}};
}

// The lengths of the rows that vectors run along, and that one tile holds.
using PlainLengths = Range;

// Whether rows lie end to end in the largest of the tensors that make them.
bool LieEndToEnd(const RowProblem& problem, absl::Span<const Operand> sources) {
  const TensorType& input = problem.input.type;
  const auto is_whole = [&](const Operand& source) {
    return IsProvedSame(source.type.shape, input.shape);
  };
  return input.rank() > 0 && problem.dims == DimSet().set(input.rank() - 1) &&
         std::ranges::none_of(sources, &Operand::strided) &&
         std::ranges::any_of(sources, is_whole);
}

// templates/cpu/row_facts.h has their meaning. They say no more than kernels
// use, so that rows of different lengths share one.
void SetRowFacts(const Lowering& lowering, const RowProblem& problem,
                 absl::Span<const Operand> sources, PlainLengths plain,
                 KernelSpec& spec) {
  Fact length;
  Fact long_inner;
  if (lowering.specialize() && !lowering.output().strided &&
      LieEndToEnd(problem, sources)) {
    const Range known = problem.input.type.shape.back().range();
    if (known.min >= plain.min && known.max <= plain.max) {
      length = {plain.min, plain.max};
    }
    long_inner = Fact::Exactly(1);
  }
  spec.SetFact("Length", length).SetFact("LongInner", long_inner);
}

// The kRun of a GPU's kernel whose rows may be contiguous. It decides the order
// of a sum, and so goes by the operator's own input.
int GpuRunLength(const RowProblem& problem) {
  return kernel::kPackBytes / std::max(SizeOf(problem.input.type.dtype), 2);
}

// Whether each whole run of a tensor is an aligned pack, if runs start at
// multiples of their length.
bool HasPackedRuns(const kernel::Walk& walk, const TensorView& view, int run) {
  const auto is_multiple = [run](int64_t number) { return number % run == 0; };
  if (walk.rank > 1 && !is_multiple(walk.sizes[0])) return false;
  const int bytes = std::min(run * SizeOf(view.dtype), kernel::kPackBytes);
  return walk.strides[0] == 0 ||
         (walk.strides[0] == 1 &&
          reinterpret_cast<uintptr_t>(view.data) % bytes == 0 &&
          std::all_of(walk.strides + 1, walk.strides + walk.rank, is_multiple));
}

// What reductions and normalisations have in common.
class RowKernels {
 public:
  RowKernels(Lowering& lowering, KernelSpec spec, RowProblem problem,
             PlainLengths plain, bool has_inner)
      : problem_(std::move(problem)),
        run_(lowering.target().is_gpu() && !has_inner ? GpuRunLength(problem_)
                                                      : 1),
        finish_(problem_.parameters),
        output_(lowering.output()) {
    const Expression prologue = lowering.Prologue(problem_.input);
    const Expression epilogue = lowering.Epilogue();
    prologue_.assign(prologue.inputs().begin(), prologue.inputs().end());
    finish_.insert(finish_.end(), epilogue.inputs().begin(),
                   epilogue.inputs().end());
    work_ = SizeOf(problem_.total_dtype) * (problem_.cost + prologue.cost());

    std::vector<DType> parameters;
    parameters.reserve(problem_.parameters.size());
    for (const Operand& parameter : problem_.parameters) {
      parameters.push_back(parameter.type.dtype);
    }
    spec.SetClass("Method", problem_.method)
        .SetType("Total", problem_.total_dtype)
        .SetType("Value", epilogue.value_dtype())
        .SetTypes("Parameters", parameters);
    if (lowering.target().is_gpu()) {
      spec.SetInt("kRun", run_);
    } else {
      SetRowFacts(lowering, problem_, prologue_, plain, spec);
    }
    prologue.AddTo(spec, "Prologue");
    epilogue.AddTo(spec, "Epilogue");
    kernels_ = lowering.AddKernels(std::move(spec));
  }

  KernelSet::Id operator[](int i) const { return kernels_[i]; }
  const RowProblem& problem() const { return problem_; }
  const Operand& output() const { return output_; }
  int run() const { return run_; }
  absl::Span<const Operand> prologue_inputs() const { return prologue_; }
  bool HasWork(const Launch& launch) const { return launch[output_].count > 0; }

  // The input's shape, with the strides of the largest tensor that makes it.
  RowSpace InputSpace(const Launch& launch) const {
    const TensorView& input = launch[problem_.input];
    RowSpace space = {.rank = input.rank};
    std::ranges::copy(input.shape(), space.sizes.begin());
    if (input.count == 0) return space;
    const Operand& largest = *std::ranges::max_element(
        prologue_, {}, [&](const Operand& each) { return launch[each].count; });
    space.strides = BroadcastStrides(launch[largest], input.rank);
    return space;
  }

  // Sets up `args` for a single launch, but for its ends and its tiling.
  void StartArgs(const Launch& launch, kernel::RowArgs& args) const {
    args.inputs.Resize(static_cast<int>(prologue_.size() + finish_.size()));
    args.epsilon = problem_.epsilon;
    args.earlier.source.data = args.partials = nullptr;
    args.transposes = args.packs_prologue = args.packs_finish = false;
    args.narrow = std::max(launch[problem_.input].count,
                           launch[output_].count) <= kernel::kInt32Max;
  }

  void DescribePrologue(const Launch& launch, const RowLayout& layout,
                        const RowSpace& space, kernel::RowArgs& args) const {
    if (layout.whole().length == 0) return;
    kernel::RowInput* input = args.inputs.begin();
    args.packs_prologue = MayPack(layout);
    for (const Operand& operand : prologue_) {
      input->source = launch.SourceOf(operand);
      layout.BuildWalk(space.sizes,
                       BroadcastStrides(launch[operand], space.rank),
                       input->walk);
      args.packs_prologue = args.packs_prologue &&
                            HasPackedRuns(input->walk, launch[operand], run_);
      NoteTransposed((input++)->walk, args);
    }
  }

  // The output has the shape of `space`, less the dims that are `dropped`.
  void DescribeFinish(const Launch& launch, const RowLayout& layout,
                      const RowSpace& space, DimSet dropped,
                      kernel::RowArgs& args) const {
    const TensorView& output = launch[output_];
    args.packs_finish = MayPack(layout);
    const auto build = [&](const TensorView& view, kernel::Walk& walk) {
      const DimArray own = BroadcastStrides(view, output.rank);
      DimArray strides;
      for (int d = 0, next = 0; d < space.rank; ++d) {
        strides[d] = dropped[d] ? 0 : own[next++];
      }
      layout.BuildWalk(space.sizes, strides, walk);
      args.packs_finish = args.packs_finish && HasPackedRuns(walk, view, run_);
      NoteTransposed(walk, args);
    };
    kernel::RowInput* input = args.inputs.begin() + prologue_.size();
    for (const Operand& operand : finish_) {
      input->source = launch.SourceOf(operand);
      build(launch[operand], (input++)->walk);
    }
    args.output = output.data;
    build(output, args.output_walk);
  }

  // Runs the first kernel on every tile.
  absl::Status Run(Launch& launch, const kernel::RowArgs& args,
                   int shared_bytes = 0) const {
    const int64_t tiles = args.tiling.count();
    if (launch.device().target.is_gpu()) {
      constexpr int64_t kPlenty = kernel::kInt32Max;
      Geometry grid =
          launch.GridFor(std::min(tiles, kPlenty) * kernel::kBlockThreads);
      grid.shared_bytes = shared_bytes;
      return launch.Run(kernels_[0], grid, args);
    }
    const auto [outer, length, inner] = args.tiling.whole;
    const int64_t elements = outer * std::max<int64_t>(length, 1) * inner;
    return launch.Run(
        kernels_[0], {std::min(tiles, launch.TasksFor(elements, work_))}, args);
  }

 private:
  bool MayPack(const RowLayout& layout) const {
    const kernel::Extent& whole = layout.whole();
    return run_ > 1 && (whole.outer == 1 || whole.length % run_ == 0);
  }

  static void NoteTransposed(const kernel::Walk& walk, kernel::RowArgs& args) {
    args.transposes |= walk.rank > 1 && std::abs(walk.strides[0]) > 1;
  }

  RowProblem problem_;
  int run_;
  std::vector<Operand> prologue_;
  std::vector<Operand> finish_;
  Operand output_;
  int work_ = 0;  // For one element, as in Launch::TasksFor.
  KernelSet kernels_;
};

// A launch may reduce only segments of long rows, or only some of their dims.
// It then leaves partial totals, which are shorter rows for the next launch.
class RowReduction {
 public:
  RowReduction(Lowering& lowering, const RowProblem& problem)
      : order_(KindOf(problem.total_dtype) == DTypeKind::kFloat
                   ? RowOrder::kMatters
                   : RowOrder::kFree),
        short_row_(order_ == RowOrder::kMatters ? kernel::kShortFloatReduction
                                                : kernel::kShortRow),
        dims_(problem.dims),
        first_inner_(static_cast<int>(std::bit_width(dims_.to_ulong()))),
        kernels_(lowering, {lowering.Template("reduce_rows.h"), {"ReduceRows"}},
                 problem, {short_row_, kernel::kReducedLength},
                 /*has_inner=*/first_inner_ < problem.input.type.rank()),
        partials_(lowering.AddScratch(PartialsType(lowering.target()))) {}

  absl::Status operator()(Launch& launch) const {
    if (!kernels_.HasWork(launch)) return absl::OkStatus();
    const DeviceInfo& device = launch.device();
    const bool on_gpu = device.target.is_gpu();
    const TensorView& output = launch[kernels_.output()];
    const TensorView& partials = launch[partials_];
    std::byte* unused = partials.data;
    kernel::RowArgs args;
    kernels_.StartArgs(launch, args);
    RowSpace space = kernels_.InputSpace(launch);
    const int64_t length =
        launch[kernels_.problem().input].count / output.count;
    auto divisor = static_cast<double>(length);

    for (DimSet row = on_gpu ? dims_ : DimsToReduceFirst(space, dims_, order_);;
         row = dims_) {
      const RowLayout layout =
          on_gpu ? RowLayout::InLogicalOrder(space, row, first_inner_)
                 : RowLayout::InMemoryOrder(space, row, order_)
                       .FillVectors(short_row_);
      if (args.earlier.source.data == nullptr) {
        kernels_.DescribePrologue(launch, layout, space, args);
      } else {
        layout.BuildWalk(space.sizes, space.strides, args.earlier.walk);
      }
      const kernel::Extent& whole = layout.whole();
      args.tiling =
          TileForReduction(device, whole, partials.dtype, kernels_.run());
      space = layout.Reduced(space, args.tiling.tiles.length);
      if (row == dims_ && !args.tiling.splits_rows()) {
        kernels_.DescribeFinish(launch, layout, space,
                                output.rank < space.rank ? dims_ : DimSet(),
                                args);
        args.partials = nullptr;
        args.divisor = divisor;
        return kernels_.Run(launch, args);
      }
      // Dividing by a power of 2 loses nothing.
      args.divisor = static_cast<double>(std::bit_ceil(static_cast<uint64_t>(
          std::min(whole.length, args.tiling.tile.length))));
      divisor /= args.divisor;
      args.partials = unused;
      SJ_RETURN_IF_ERROR(kernels_.Run(launch, args));
      args.earlier.source.data = unused;
      unused += whole.outer * args.tiling.tiles.length * whole.inner *
                SizeOf(partials.dtype);
    }
  }

 private:
  TensorType PartialsType(const Target& target) const {
    const RowProblem& problem = kernels_.problem();
    const TensorType& input = problem.input.type;
    const int64_t segment =
        LeastReducedSegment(target, first_inner_ < input.rank());
    if (target.is_gpu() || dims_.count() <= 1) {
      return PartialsOfTiles(problem, segment, 1);
    }
    // What is left once the longest dim is gone, but for its further segments.
    std::optional<Dim> rest;
    for (int d = 0; d < input.rank(); ++d) {
      if (!dims_[d]) continue;
      const Dim others = CountAlong(input, DimSet(dims_).reset(d));
      rest = rest.has_value() ? Min(*rest, others) : others;
    }
    const Dim length = CountAlong(input, dims_);
    const Dim first = *rest + FloorDiv(length, segment);
    const Dim launches_again =
        AreNeighbours(dims_) ? Min(FloorDiv(length, kMostReducedAtOnce + 1), 1)
                             : 1;
    return {problem.total_dtype,
            {launches_again * CountAlong(input, ~dims_),
             first + 2 * FloorDiv(first, segment)}};
  }

  RowOrder order_;
  int64_t short_row_;  // Vectors never run along rows below this length.
  DimSet dims_;
  int first_inner_;  // On a GPU.
  RowKernels kernels_;
  Operand partials_;
};

// Rows too long to hold are measured in segments, whose statistics are merged,
// and are then computed again to be normalised.
class RowNormalization {
 public:
  RowNormalization(Lowering& lowering, RowProblem problem)
      : held_(kernel::kHeldRowBytes / SizeOf(problem.total_dtype)),
        kernels_(lowering,
                 {lowering.Template("normalize_rows.h"),
                  {"NormalizeRows", "MergeSegments"}},
                 std::move(problem), {kernel::kShortRow, held_},
                 /*has_inner=*/false),
        statistics_(lowering.AddScratch(PartialsOfTiles(
            kernels_.problem(), held_, kernel::kStatisticsWidth))) {
    for (const Operand& input : kernels_.prologue_inputs()) {
      lowering.AllowInPlace(input);
    }
  }

  absl::Status operator()(Launch& launch) const {
    if (!kernels_.HasWork(launch)) return absl::OkStatus();
    const RowSpace space = kernels_.InputSpace(launch);
    const RowLayout layout = ChooseLayout(launch, space);
    const kernel::Extent& whole = layout.whole();
    kernel::RowArgs args;
    kernels_.StartArgs(launch, args);
    kernels_.DescribePrologue(launch, layout, space, args);
    kernels_.DescribeFinish(launch, layout, space, {}, args);
    args.tiling =
        TileForNormalization(launch.device(), whole, held_, kernels_.run());
    const int shared_bytes =
        launch.device().target.is_gpu() ? HeldBytes(args.tiling) : 0;
    if (args.tiling.splits_rows()) {
      args.partials = launch[statistics_].data;
      SJ_RETURN_IF_ERROR(kernels_.Run(launch, args, shared_bytes));
      SJ_RETURN_IF_ERROR(launch.Run(kernels_[1],
                                    launch.device().target.is_gpu()
                                        ? launch.GridFor(whole.outer)
                                        : Geometry(),
                                    args));
      args.earlier.source.data = std::exchange(args.partials, nullptr);
    }
    return kernels_.Run(launch, args, shared_bytes);
  }

 private:
  // The shared memory in which a GPU's block holds its rows.
  int HeldBytes(const kernel::Tiling& tiling) const {
    const int64_t runs = kernel::CeilDiv(std::min(tiling.whole.length, held_),
                                         tiling.step * kernels_.run());
    return static_cast<int>(runs) * kernels_.run() * kernel::kBlockThreads *
           SizeOf(kernels_.problem().total_dtype);
  }

  RowLayout ChooseLayout(const Launch& launch, const RowSpace& space) const {
    const DimSet row = kernels_.problem().dims;
    if (launch.device().target.is_gpu()) {
      return RowLayout::InLogicalOrder(space, row, space.rank);
    }
    RowSpace output = space;
    output.strides = BroadcastStrides(launch[kernels_.output()], space.rank);
    RowLayout layout =
        RowLayout::InMemoryOrder(output, row, RowOrder::kMatters);
    // A tile has too few rows to move whole cache lines across them, unless
    // they are its columns. So they are, if they are so in either tensor.
    if (layout.whole().inner == 1 && VariesAlong(space, row)) {
      layout = RowLayout::InMemoryOrder(space, row, RowOrder::kMatters);
    }
    return layout.FillVectors(kernel::kShortRow);
  }

  int64_t held_;  // The length of a segment.
  RowKernels kernels_;
  Operand statistics_;
};

}  // namespace

Launcher LowerReduction(const RowProblem& problem, Lowering& lowering) {
  return RowReduction(lowering, problem);
}

Launcher LowerNormalization(RowProblem problem, Lowering& lowering) {
  return RowNormalization(lowering, std::move(problem));
}

}  // namespace sj
