#include "ops/scatter_geometry.h"

#include <algorithm>
#include <array>

#include "ops/loop_nest.h"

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

}  // namespace

void ConfigureScatter(KernelSpec& spec, const Scatter& scatter, DType total,
                      bool count_hits, const Lowering& lowering) {
  constexpr std::array kClasses = {"Assign",  "Sum",     "Mean",
                                   "Product", "Minimum", "Maximum"};
  const TensorType& input = scatter.input.type;
  spec.SetClass("Reduce", kClasses[static_cast<size_t>(scatter.reduce)])
      .SetType("Element", input.dtype)
      .SetType("Index", scatter.indices.type.dtype)
      .SetType("Total", total)
      .SetBool("kIncludeSelf", scatter.include_self)
      .SetBool("kCountHits", count_hits)
      .SetFact(
          "AxisSize",
          lowering.FactOf(input.rank() == 0 ? 1 : input.shape[scatter.axis]));
}

bool NeedsStaging(const Scatter& scatter) {
  const DType dtype = scatter.input.type.dtype;
  const bool rounds =
      scatter.reduce == Reduce::kSum || scatter.reduce == Reduce::kProduct;
  return scatter.reduce == Reduce::kMean ||
         (rounds && (dtype == DType::kF16 || dtype == DType::kBF16));
}

DType TotalDType(const Scatter& scatter) {
  const DType dtype = scatter.input.type.dtype;
  if (!NeedsStaging(scatter)) return dtype;
  return KindOf(dtype) == DTypeKind::kFloat ? Promote(dtype, DType::kF32)
                                            : DType::kI64;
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
    list_strides_.fill(indices_.Strides()[0]);
    indices_.rank = input_.rank;
    indices_.sizes = list_sizes_.data();
    if (!indices_.contiguous()) indices_.strides = list_strides_.data();
  }
  for (int d = 0; d < input_.rank; ++d) {
    const bool expands =
        scatter.broadcast && d != scatter.axis && indices_.sizes[d] == 1;
    positions_[d] = expands ? input_.sizes[d] : indices_.sizes[d];
    updates_ *= positions_[d];
  }
}

TensorView ScatterGeometry::DenseCells() const {
  TensorView cells = output_;
  cells.strides = nullptr;
  return cells;
}

absl::Status ScatterGeometry::CopyInput(const Copier& copier,
                                        const uint32_t* skip) const {
  if (input_.data == output_.data) return absl::OkStatus();
  return copier.Run(launch_, input_, output_, skip);
}

void ScatterGeometry::CheckArgs(kernel::ScatterCheckArgs& args) const {
  const DimArray strides = BroadcastStrides(indices_, indices_.rank);
  DimArray sizes;
  for (int d = 0; d < indices_.rank; ++d) {
    sizes[d] = strides[d] == 0 ? 1 : indices_.sizes[d];
  }
  BuildNest(absl::MakeSpan(sizes).first(indices_.rank), {strides},
            LoopOrder::kFirstOperand, args.nest);
  args.indices = indices_.data;
  args.axis_size = input_.sizes[scatter_.axis];
  args.fault = launch_.fault_sink();
}

ScatterGeometry::Strides ScatterGeometry::FillUpdateArgs(
    const TensorView& cells, kernel::ScatterArgs& args) const {
  const int rank = input_.rank;
  Strides strides = {BroadcastStrides(cells, rank),
                     BroadcastStrides(indices_, rank),
                     BroadcastStrides(launch_[scatter_.values], rank)};
  args.axis_stride =
      std::exchange(strides[kernel::ScatterArgs::kCells][scatter_.axis], 0);
  args.cells = cells.data;
  args.indices = indices_.data;
  args.values = launch_.SourceOf(scatter_.values);
  args.axis_size = input_.sizes[scatter_.axis];
  return strides;
}

void ScatterGeometry::UpdateArgs(const TensorView& cells,
                                 kernel::ScatterArgs& args) const {
  const Strides strides = FillUpdateArgs(cells, args);
  BuildNest(absl::MakeConstSpan(positions_).first(input_.rank),
            absl::MakeSpan(strides).first(kernel::CpuScatterArgs::kOperands),
            LoopOrder::kRowMajor, args.nest);
}

void ScatterGeometry::GpuUpdateArgs(const TensorView& cells,
                                    bool each_index_once,
                                    kernel::GpuScatterArgs& args) const {
  using Args = kernel::GpuScatterArgs;
  Strides strides = FillUpdateArgs(cells, args);
  // Cells that share their indices share their winner.
  DimArray sizes;
  std::ranges::copy(indices_.shape(), sizes.begin());
  sizes[scatter_.axis] = args.axis_size;
  strides[Args::kWinners] = BroadcastStrides(
      {.sizes = sizes.data(), .rank = input_.rank}, input_.rank);
  args.winner_axis_stride =
      std::exchange(strides[Args::kWinners][scatter_.axis], 0);
  strides[Args::kPosition][scatter_.axis] = 1;
  BuildNest(each_index_once
                ? indices_.shape()
                : absl::MakeConstSpan(positions_).first(input_.rank),
            strides, LoopOrder::kRowMajor, args.nest);
  args.narrow = IsNarrow(args.nest, Args::kOperands);
}

void ScatterGeometry::StageArgs(kernel::ScatterStageArgs& args) const {
  BuildNest(output_.shape(),
            {DenseCells().Strides(), input_.Strides(), output_.Strides()},
            LoopOrder::kRowMajor, args.nest);
  args.input = input_.data;
  args.output = output_.data;
}

}  // namespace sj
