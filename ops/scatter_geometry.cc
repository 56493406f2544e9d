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

int64_t ScatterGeometry::UpdateArgs(const TensorView& cells,
                                    kernel::ScatterArgs& args,
                                    bool with_dense) const {
  const int rank = input_.rank;
  std::array strides = {BroadcastStrides(cells, rank),
                        BroadcastStrides(indices_, rank),
                        BroadcastStrides(launch_[scatter_.values], rank),
                        BroadcastStrides(DenseCells(), rank)};
  args.axis_stride = std::exchange(strides.front()[scatter_.axis], 0);
  const int64_t dense_axis_stride =
      std::exchange(strides.back()[scatter_.axis], 0);
  BuildNest(absl::MakeConstSpan(positions_).first(rank),
            absl::MakeSpan(strides).first(with_dense ? 4 : 3),
            LoopOrder::kRowMajor, args.nest);
  args.cells = cells.data;
  args.indices = indices_.data;
  args.values = launch_.SourceOf(scatter_.values);
  args.axis_size = input_.sizes[scatter_.axis];
  return dense_axis_stride;
}

void ScatterGeometry::StageArgs(kernel::ScatterStageArgs& args) const {
  BuildNest(output_.shape(),
            {DenseCells().Strides(), input_.Strides(), output_.Strides()},
            LoopOrder::kRowMajor, args.nest);
  args.input = input_.data;
  args.output = output_.data;
}

}  // namespace sj
