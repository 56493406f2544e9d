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

ScatterGeometry::ScatterGeometry(const Scatter& scatter, const Operand& output,
                                 Launch& launch)
    : scatter_(scatter),
      launch_(launch),
      input_(AtLeast1d(launch[scatter.input])),
      indices_(AtLeast1d(launch[scatter.indices])),
      output_(AtLeast1d(launch[output])) {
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

void ScatterGeometry::UpdateArgs(const TensorView& cells,
                                 kernel::ScatterArgs& args) const {
  const int rank = input_.rank;
  DimArray cell_strides = BroadcastStrides(cells, rank);
  args.axis_stride = std::exchange(cell_strides[scatter_.axis], 0);
  kernel::Nest& nest = args.nest;
  BuildNest(absl::MakeConstSpan(positions_).first(rank),
            {cell_strides, BroadcastStrides(indices_, rank),
             BroadcastStrides(launch_[scatter_.values], rank)},
            LoopOrder::kRowMajor, nest);
  if (nest.rank == 1) {
    nest.rank = 2;
    nest.sizes[1] = 1;
    std::ranges::fill(nest.strides[1], 0);
  }
  args.cells = cells.data;
  args.indices = indices_.data;
  args.values = launch_.SourceOf(scatter_.values);
  args.axis_size = input_.sizes[scatter_.axis];
  args.fault = launch_.fault_sink();
}

void ScatterGeometry::StageArgs(kernel::ScatterStageArgs& args) const {
  BuildNest(output_.shape(),
            {DenseCells().Strides(), input_.Strides(), output_.Strides()},
            LoopOrder::kRowMajor, args.nest);
  args.input = input_.data;
  args.output = output_.data;
}

}  // namespace sj
