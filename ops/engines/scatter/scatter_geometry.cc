#include "ops/engines/scatter/scatter_geometry.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

#include "ops/engines/index_check.h"
#include "ops/engines/loop_nest.h"

namespace sj {
namespace {

TensorView AtLeast1d(TensorView view) {
  static constexpr int64_t kOne = 1;
  if (view.rank == 0) {
    view.rank = 1;
    view.sizes = &kOne;
  }
  return view;
}

// The first `rank` dims, from the greatest key to the least. Ties keep their
// order.
template <typename Key>
std::array<int, kMaxRank> DimsByFalling(int rank, Key key) {
  std::array<int, kMaxRank> dims = {};
  for (int d = 0; d < rank; ++d) {
    int place = d;
    for (; place > 0 && key(dims[place - 1]) < key(d); --place) {
      dims[place] = dims[place - 1];
    }
    dims[place] = d;
  }
  return dims;
}

// Sets `packs_values`, `whole_rows` and `block`, and may swap loops 0 and 1.
// A row can share its hits only if the updates reach every line.
void ChoosePlaneMethod(int element_bytes, bool with_hits, bool every_line,
                       kernel::CpuScatterArgs& args) {
  using Args = kernel::CpuScatterArgs;
  constexpr int64_t kShortRow = 12;
  constexpr int64_t kUsualBlock = 64;
  kernel::Nest& nest = args.nest;
  const auto step = [&](int loop, int operand) {
    const int64_t stride = nest.strides[loop][operand];
    return operand == Args::kCells && stride == 0 ? args.axis_stride : stride;
  };
  const int64_t width = nest.sizes[0];
  const bool one_index =
      nest.strides[0][Args::kCells] == 1 && step(0, Args::kIndices) == 0;
  args.packs_values = width >= kShortRow && step(0, Args::kCells) == 1 &&
                      step(0, Args::kValues) != 1 &&
                      (one_index || step(0, Args::kIndices) == 1);
  const bool fits = !with_hits || width <= kernel::kMaxPackedColumns;
  args.whole_rows = one_index && (!with_hits || every_line) &&
                    (args.packs_values ? fits : step(0, Args::kValues) == 1);
  args.block = width;
  if (args.packs_values && !(args.whole_rows && with_hits)) {
    args.block = std::min(width, 4 * kUsualBlock);
  }
  if (args.packs_values || args.whole_rows) return;

  if (width < kShortRow && nest.sizes[1] > width) {
    std::swap(nest.sizes[0], nest.sizes[1]);
    std::swap(nest.strides[0], nest.strides[1]);
    args.block = 4 * kUsualBlock;
    return;
  }
  // Where a tensor is transposed, each column keeps a cache line in use.
  const int64_t line = 64 / element_bytes;
  for (const int operand : {Args::kCells, Args::kIndices, Args::kValues}) {
    if (std::abs(step(0, operand)) >= line &&
        std::abs(step(1, operand)) < line) {
      args.block = kUsualBlock;
    }
  }
}

}  // namespace

void ConfigureScatter(KernelSpec& spec, const Scatter& scatter, TotalType total,
                      bool count_hits, const Lowering& lowering) {
  constexpr std::array kClasses = {"Assign",  "Sum",     "Mean",
                                   "Product", "Minimum", "Maximum"};
  const TensorType& input = scatter.input.type;
  spec.SetClass("Reduce", kClasses[static_cast<size_t>(scatter.reduce)])
      .SetType("Element", input.dtype)
      .SetType("Index", scatter.indices.type.dtype);
  if (total.is_128_bits) {
    spec.SetClass("Total", "Int128");
  } else {
    spec.SetType("Total", total.dtype);
  }
  spec.SetBool("kIncludeSelf", scatter.include_self)
      .SetBool("kCountHits", count_hits)
      .SetFact("AxisSize", lowering.FactOf(AtLeast1d(input)[scatter.axis]));
}

bool RoundsTotals(const Scatter& scatter) {
  return KindOf(scatter.input.type.dtype) == DTypeKind::kFloat &&
         (scatter.reduce == Reduce::kSum || scatter.reduce == Reduce::kMean ||
          scatter.reduce == Reduce::kProduct);
}

bool MayStall(const Scatter& scatter, TotalType total) {
  return scatter.reduce == Reduce::kSum && total.dtype == DType::kF32;
}

bool NeedsStaging(const Scatter& scatter) {
  return scatter.reduce == Reduce::kMean ||
         (RoundsTotals(scatter) && SizeOf(scatter.input.type.dtype) < 4);
}

TotalType TotalTypeOf(const Scatter& scatter) {
  const DType dtype = scatter.input.type.dtype;
  if (!NeedsStaging(scatter)) return {dtype};
  if (KindOf(dtype) == DTypeKind::kFloat) {
    // The sum inside a mean must not overflow where the mean would not.
    return {scatter.reduce == Reduce::kMean ? DType::kF64 : DType::kF32};
  }
  // It takes 2^48 narrower integers to overflow an i64, but only 2^32 of i32.
  return {DType::kI64, SizeOf(dtype) >= 4};
}

Dim LineLength(const Scatter& scatter) {
  return AtLeast1d(
      scatter.indices.type)[scatter.indices_are_list ? 0 : scatter.axis];
}

ScatterGeometry::ScatterGeometry(const Scatter& scatter, const Operand& output,
                                 Launch& launch)
    : scatter_(scatter),
      launch_(launch),
      input_(AtLeast1d(launch[scatter.input])),
      indices_(AtLeast1d(launch[scatter.indices])),
      output_(AtLeast1d(launch[output])) {
  if (scatter.indices_are_list) {
    list_sizes_.fill(1);
    list_sizes_[scatter.axis] = indices_.count;
    if (!indices_.contiguous()) {
      list_strides_.fill(indices_.strides[0]);
      indices_.strides = list_strides_.data();
    }
    indices_.rank = input_.rank;
    indices_.sizes = list_sizes_.data();
  }
  for (int d = 0; d < input_.rank; ++d) {
    const bool expands =
        scatter.broadcast && d != scatter.axis && indices_.sizes[d] == 1;
    positions_[d] = expands ? input_.sizes[d] : indices_.sizes[d];
    updates_ *= positions_[d];
  }
}

ScatterGeometry::ScatterGeometry(const ScatterGeometry& whole, int dim,
                                 int64_t size)
    : scatter_(whole.scatter_),
      launch_(whole.launch_),
      input_(whole.input_),
      indices_(whole.indices_),
      output_(whole.output_),
      input_strides_(input_.Strides()),
      output_strides_(output_.Strides()),
      positions_(whole.positions_),
      updates_(whole.updates_ / positions_[dim] * size) {
  std::ranges::copy(output_.shape(), part_sizes_.begin());
  input_.count = output_.count = output_.count / part_sizes_[dim] * size;
  positions_[dim] = part_sizes_[dim] = size;
  input_.sizes = output_.sizes = part_sizes_.data();
  input_.strides = input_strides_.data();
  output_.strides = output_strides_.data();
}

kernel::CpuScatterPieces::Steps ScatterGeometry::StepsAlong(int dim) const {
  const auto step = [&](const TensorView& view) {
    return BroadcastStrides(view, input_.rank)[dim];
  };
  return {step(input_), step(output_), step(indices_),
          step(launch_[scatter_.values])};
}

absl::Status ScatterGeometry::CopyInput(const Copier& copier,
                                        const uint32_t* skip) const {
  if (input_.data == output_.data) return absl::OkStatus();
  return copier.Run(launch_, input_, output_, skip);
}

absl::Status ScatterGeometry::Check(KernelSet::Id kernel,
                                    uint32_t* failed) const {
  return CheckIndices(launch_, kernel, indices_, axis_size(), failed);
}

DimArray ScatterGeometry::DenseStrides() const {
  DimArray strides = output_.Strides();
  if (output_.contiguous()) return strides;
  const auto dims =
      DimsByFalling(output_.rank, [&](int d) { return std::abs(strides[d]); });
  int64_t stride = 1;
  for (int place = output_.rank; place-- > 0;) {
    strides[dims[place]] = stride;
    stride *= output_.sizes[dims[place]];
  }
  return strides;
}

bool ScatterGeometry::ReachesEveryLine() const {
  return updates_ / line_length() == output_.count / axis_size();
}

ScatterGeometry::Strides ScatterGeometry::FillUpdateArgs(
    Cells cells, kernel::ScatterArgs& args) const {
  const int rank = input_.rank;
  Strides strides = {cells == Cells::kOutput ? BroadcastStrides(output_, rank)
                                             : DenseStrides(),
                     BroadcastStrides(indices_, rank),
                     BroadcastStrides(launch_[scatter_.values], rank)};
  args.axis_stride =
      std::exchange(strides[kernel::ScatterArgs::kCells][scatter_.axis], 0);
  args.cells = output_.data;
  args.indices = indices_.data;
  args.values = launch_.SourceOf(scatter_.values);
  args.axis_size = axis_size();
  return strides;
}

// Only the updates of one line can meet, so the loops may nest in any order.
void ScatterGeometry::BuildUpdateNest(DimArray sizes,
                                      absl::Span<DimArray> strides,
                                      kernel::ScatterArgs& args) const {
  using Args = kernel::ScatterArgs;
  const int rank = input_.rank;
  if (!output_.contiguous() || !indices_.contiguous() ||
      !launch_[scatter_.values].contiguous()) {
    // The bytes that a step brings into the cache, and then how far it goes.
    const auto cost = [&](int d) {
      constexpr double kLineBytes = 64;
      std::pair<double, double> sum;
      const auto add = [&sum](int64_t stride, DType dtype, double weight) {
        const double bytes =
            std::abs(static_cast<double>(stride)) * SizeOf(dtype);
        sum = {sum.first + weight * std::min(bytes, +kLineBytes),
               sum.second + bytes};
      };
      // Cells are written too.
      add(d == scatter_.axis ? args.axis_stride : strides[Args::kCells][d],
          output_.dtype, 1.5);
      add(strides[Args::kIndices][d], indices_.dtype, 1);
      add(strides[Args::kValues][d], output_.dtype, 1);
      return sum;
    };
    const auto dims = DimsByFalling(rank, cost);
    const auto permute = [&](DimArray& array) {
      const DimArray before = array;
      for (int d = 0; d < rank; ++d) array[d] = before[dims[d]];
    };
    permute(sizes);
    std::ranges::for_each(strides, permute);
  }
  BuildNest(absl::MakeConstSpan(sizes).first(rank), strides,
            LoopOrder::kRowMajor, args.nest);
}

void ScatterGeometry::CpuUpdateArgs(Cells cells, bool with_hits,
                                    kernel::CpuScatterArgs& args) const {
  using Args = kernel::CpuScatterArgs;
  Strides strides = FillUpdateArgs(cells, args);
  if (with_hits) strides[Args::kHits] = DenseStrides();
  args.hit_axis_stride = std::exchange(strides[Args::kHits][scatter_.axis], 0);
  BuildUpdateNest(positions_, absl::MakeSpan(strides).first(Args::kOperands),
                  args);

  kernel::Nest& nest = args.nest;
  if (nest.rank == 1) {
    nest.sizes[nest.rank++] = 1;
    std::ranges::fill(nest.strides[1], 0);
  }
  ChoosePlaneMethod(SizeOf(output_.dtype), with_hits,
                    with_hits && ReachesEveryLine(), args);
  if (!args.whole_rows || !with_hits) return;
  args.hit_axis_stride /= nest.sizes[0];
  for (int loop = 0; loop < nest.rank; ++loop) {
    nest.strides[loop][Args::kHits] /= nest.sizes[0];
  }
}

void ScatterGeometry::GpuUpdateArgs(Cells cells, bool each_index_once,
                                    kernel::GpuScatterArgs& args) const {
  using Args = kernel::GpuScatterArgs;
  Strides strides = FillUpdateArgs(cells, args);
  DimArray sizes = {};
  std::ranges::copy(indices_.shape(), sizes.begin());
  // Cells that share their indices share their winner.
  DimArray winners = sizes;
  winners[scatter_.axis] = args.axis_size;
  strides[Args::kWinners] = BroadcastStrides(
      {.sizes = winners.data(), .rank = input_.rank}, input_.rank);
  args.winner_axis_stride =
      std::exchange(strides[Args::kWinners][scatter_.axis], 0);
  strides[Args::kPosition][scatter_.axis] = 1;
  BuildUpdateNest(each_index_once ? sizes : positions_,
                  absl::MakeSpan(strides).first(Args::kOperands), args);
  args.narrow = IsNarrow(args.nest, Args::kOperands);
}

void ScatterGeometry::StageArgs(int64_t cells_per_hit,
                                kernel::ScatterStageArgs& args) const {
  const DimArray totals = DenseStrides();
  DimArray hits = {};
  for (int d = 0; d < output_.rank; ++d) hits[d] = totals[d] / cells_per_hit;
  BuildNest(output_.shape(),
            {totals, input_.Strides(), output_.Strides(), hits},
            LoopOrder::kFirstOperand, args.nest);
  args.input = input_.data;
  args.output = output_.data;
}

}  // namespace sj
