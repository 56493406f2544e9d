#include "ops/rows.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "ops/expression.h"
#include "ops/launch.h"
#include "ops/loop_nest.h"
#include "templates/common/row_args.h"

namespace sj {
namespace {

using DimOrder = std::array<int, kMaxRank>;  // Outermost first.
constexpr DimOrder kNaturalOrder = {0, 1, 2, 3, 4, 5, 6, 7};

// Takes `view`, broadcast to the shape of `over`, through that in `order`.
void BuildWalk(const TensorView& view, const TensorView& over,
               const DimOrder& order, kernel::Walk& walk) {
  const DimArray own = BroadcastStrides(view, over.rank);
  DimArray sizes;
  DimArray strides;
  for (int d = 0; d < over.rank; ++d) {
    sizes[d] = over.sizes[order[d]];
    strides[d] = own[order[d]];
  }
  kernel::Nest nest;
  BuildNest(absl::MakeSpan(sizes).first(over.rank), {&strides, 1},
            LoopOrder::kRowMajor, nest);
  walk.rank = nest.rank;
  walk.sizes[1] = 1;
  walk.strides[1] = 0;
  for (int loop = 0; loop < nest.rank; ++loop) {
    walk.sizes[loop] = nest.sizes[loop];
    walk.strides[loop] = nest.strides[loop][0];
  }
}

// Sets `step` and all of `tile` but its length, so that a step fills a CPU's
// block or a GPU's threads.
kernel::Tiling ShapeRowTiles(const Target& target, kernel::Extent whole) {
  kernel::Tiling tiling = {.whole = whole};
  const int64_t length = std::max<int64_t>(whole.length, 1);
  int64_t room = kernel::kRowBlock;
  if (target.is_gpu()) {
    constexpr int64_t kCoalesced = 32;
    constexpr int64_t kLeastForAThread = 4;
    const auto power_of_2 = [](int64_t wanted, int64_t most) -> int64_t {
      return std::bit_ceil(static_cast<uint64_t>(std::min(wanted, most)));
    };
    room = kernel::kBlockThreads;
    tiling.tile.inner = power_of_2(whole.inner, kCoalesced);
    tiling.step = power_of_2(kernel::CeilDiv(length, kLeastForAThread),
                             room / tiling.tile.inner);
  } else {
    tiling.tile.inner = std::min(whole.inner, room);
    tiling.step = std::min(length, room / tiling.tile.inner);
  }
  tiling.tile.outer = room / (tiling.step * tiling.tile.inner);
  return tiling;
}

// Even rows of no length get a tile, which writes their results.
kernel::Tiling CountRowTiles(kernel::Tiling tiling, int64_t tile_length) {
  tiling.tile.length = tile_length;
  tiling.tiles = {
      kernel::CeilDiv(tiling.whole.outer, tiling.tile.outer),
      std::max<int64_t>(kernel::CeilDiv(tiling.whole.length, tile_length), 1),
      kernel::CeilDiv(tiling.whole.inner, tiling.tile.inner)};
  return tiling;
}

// What reductions and normalisations have in common.
class RowKernels {
 public:
  // Of the dims that are not in a row, those from `first_inner` on are inner.
  RowKernels(Lowering& lowering, KernelSpec spec, RowProblem problem,
             int first_inner)
      : problem_(std::move(problem)),
        finish_(problem_.parameters),
        output_(lowering.output()),
        first_inner_(first_inner) {
    std::stable_partition(order_.begin(), order_.begin() + first_inner,
                          [&](int d) { return !problem_.dims[d]; });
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
    prologue.AddTo(spec, "Prologue");
    epilogue.AddTo(spec, "Epilogue");
    kernels_ = lowering.AddKernels(std::move(spec));
  }

  KernelSet::Id operator[](int i) const { return kernels_[i]; }
  const RowProblem& problem() const { return problem_; }
  const DimOrder& order() const { return order_; }
  absl::Span<const Operand> prologue_inputs() const { return prologue_; }
  bool HasWork(const Launch& launch) const { return launch[output_].count > 0; }

  // Scratch memory for `width` Totals from each tile of each split row, if no
  // tile is shorter than `tile_length`. Rows that are shorter take none.
  Operand AddPartials(Lowering& lowering, int64_t tile_length,
                      int64_t width) const {
    Dim rows = 1;
    Dim length = 1;
    for (int d = 0; d < problem_.input.type.rank(); ++d) {
      Dim& product = problem_.dims[d] ? length : rows;
      product = product * problem_.input.type.shape[d];
    }
    // Twice the whole tiles leaves room for the last, and for later launches.
    return lowering.AddScratch(
        {problem_.total_dtype,
         {rows * FloorDiv(length, tile_length), 2 * width}});
  }

  // Sets up `args` for a single launch, but for the tiling, and returns what is
  // to be tiled. The output's positions are counted in `output_order`.
  kernel::Extent FillArgs(const Launch& launch, const DimOrder& output_order,
                          kernel::RowArgs& args) const {
    const TensorView& input = launch[problem_.input];
    const TensorView& output = launch[output_];
    const auto describe = [&](absl::Span<const Operand> operands,
                              const TensorView& over, const DimOrder& order,
                              kernel::RowInput* described) {
      for (const Operand& operand : operands) {
        described->source = launch.SourceOf(operand);
        BuildWalk(launch[operand], over, order, (described++)->walk);
      }
    };
    if (input.count > 0) describe(prologue_, input, order_, args.prologue);
    describe(finish_, output, output_order, args.finish);
    args.output = output.data;
    BuildWalk(output, output, output_order, args.output_walk);

    kernel::Extent whole = {1, 1, 1};
    for (int d = 0; d < input.rank; ++d) {
      if (problem_.dims[d]) continue;
      (d < first_inner_ ? whole.outer : whole.inner) *= input.sizes[d];
    }
    args.row_length = whole.length = input.count / (whole.outer * whole.inner);
    args.epsilon = problem_.epsilon;
    args.earlier = args.partials = nullptr;
    args.narrow = std::max(input.count, output.count) <= kernel::kInt32Max;
    return whole;
  }

  // Runs the first kernel on every tile.
  absl::Status Run(Launch& launch, const kernel::RowArgs& args) const {
    const int64_t tiles = args.tiling.count();
    if (launch.device().target.is_gpu()) {
      constexpr int64_t kPlenty = kernel::kInt32Max;
      return launch.Run(
          kernels_[0],
          launch.GridFor(std::min(tiles, kPlenty) * kernel::kBlockThreads),
          args);
    }
    const auto [outer, length, inner] = args.tiling.whole;
    const int64_t elements = outer * std::max<int64_t>(length, 1) * inner;
    return launch.Run(
        kernels_[0], {std::min(tiles, launch.TasksFor(elements, work_))}, args);
  }

 private:
  RowProblem problem_;
  std::vector<Operand> prologue_;
  std::vector<Operand> finish_;
  Operand output_;
  DimOrder order_ = kNaturalOrder;  // Of the input.
  int first_inner_;
  int work_ = 0;  // For one element, as in Launch::TasksFor.
  KernelSet kernels_;
};

// Tiles of long rows leave partial totals, which are shorter rows to reduce.
class RowReduction {
 public:
  RowReduction(Lowering& lowering, RowProblem problem, int first_inner)
      : kernels_(lowering, {lowering.Template("reduce_rows.h"), {"ReduceRows"}},
                 std::move(problem), first_inner) {
    // The wider a tile is, the shorter.
    const bool has_inner = first_inner < kernels_.problem().input.type.rank();
    const kernel::Extent widest = {1, kUnbounded, has_inner ? kUnbounded : 1};
    partials_ = kernels_.AddPartials(
        lowering, Tile(lowering.target(), widest).tile.length, 1);
  }

  absl::Status operator()(Launch& launch) const {
    if (!kernels_.HasWork(launch)) return absl::OkStatus();
    kernel::RowArgs args;
    kernel::Extent whole = kernels_.FillArgs(launch, kNaturalOrder, args);
    const TensorView& partials = launch[partials_];
    for (std::byte* unused = partials.data;;) {
      args.tiling = Tile(launch.device().target, whole);
      args.partials = args.tiling.splits_rows() ? unused : nullptr;
      SJ_RETURN_IF_ERROR(kernels_.Run(launch, args));
      if (args.partials == nullptr) return absl::OkStatus();
      args.earlier = args.partials;
      whole.length = args.tiling.tiles.length;
      unused +=
          whole.outer * whole.length * whole.inner * SizeOf(partials.dtype);
    }
  }

 private:
  static kernel::Tiling Tile(const Target& target, kernel::Extent whole) {
    // So many terms are added one after another, which bounds the error.
    const int64_t steps = target.is_gpu() ? 16 : 64;
    const kernel::Tiling tiling = ShapeRowTiles(target, whole);
    return CountRowTiles(tiling, steps * tiling.step);
  }

  RowKernels kernels_;
  Operand partials_;
};

// Rows too long to hold are measured in segments, whose statistics are merged,
// and are then computed again to be normalised.
class RowNormalization {
 public:
  RowNormalization(Lowering& lowering, RowProblem problem, int rank)
      : held_(kernel::kHeldRowBytes / SizeOf(problem.total_dtype)),
        kernels_(lowering,
                 {lowering.Template("normalize_rows.h"),
                  {"NormalizeRows", "MergeSegments"}},
                 std::move(problem), rank),
        statistics_(
            kernels_.AddPartials(lowering, held_, kernel::kStatisticsWidth)) {
    for (const Operand& input : kernels_.prologue_inputs()) {
      lowering.AllowInPlace(input);
    }
  }

  absl::Status operator()(Launch& launch) const {
    if (!kernels_.HasWork(launch)) return absl::OkStatus();
    kernel::RowArgs args;
    const Target& target = launch.device().target;
    const kernel::Extent whole =
        kernels_.FillArgs(launch, kernels_.order(), args);
    kernel::Tiling tiling = ShapeRowTiles(target, whole);
    tiling.tile.outer = std::min(tiling.tile.outer, kernel::kHeldRows);
    args.tiling = CountRowTiles(tiling, held_);
    if (args.tiling.splits_rows()) {
      args.partials = launch[statistics_].data;
      SJ_RETURN_IF_ERROR(kernels_.Run(launch, args));
      SJ_RETURN_IF_ERROR(launch.Run(
          kernels_[1],
          target.is_gpu() ? launch.GridFor(whole.outer) : Geometry(), args));
      args.earlier = std::exchange(args.partials, nullptr);
    }
    return kernels_.Run(launch, args);
  }

 private:
  int64_t held_;  // The length of a segment.
  RowKernels kernels_;
  Operand statistics_;
};

}  // namespace

Launcher LowerReduction(RowProblem problem, Lowering& lowering) {
  const auto first_inner =
      static_cast<int>(std::bit_width(problem.dims.to_ulong()));
  return RowReduction(lowering, std::move(problem), first_inner);
}

Launcher LowerNormalization(RowProblem problem, Lowering& lowering) {
  const int rank = problem.input.type.rank();
  return RowNormalization(lowering, std::move(problem), rank);
}

}  // namespace sj
