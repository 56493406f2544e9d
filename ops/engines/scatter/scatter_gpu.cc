#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ops/core/launch.h"
#include "ops/engines/carries.h"
#include "ops/engines/loop_nest.h"
#include "ops/engines/map/map.h"
#include "ops/engines/scatter/scatter.h"
#include "ops/engines/scatter/scatter_geometry.h"

namespace sj {
namespace {

using kernel::GpuScatterArgs;

// Atomics work on 4 or 8 bytes, so narrower elements are always staged.
bool IsStaged(const Scatter& scatter) {
  return scatter.reduce != Reduce::kAssign &&
         (NeedsStaging(scatter) || SizeOf(scatter.input.type.dtype) < 4);
}

TotalType GpuTotalType(const Scatter& scatter) {
  const TotalType total = TotalTypeOf(scatter);
  if (!IsStaged(scatter) || SizeOf(total.dtype) >= 4) return total;
  return {KindOf(total.dtype) == DTypeKind::kFloat ? DType::kF32 : DType::kI32};
}

// Moves the loop along the axis, if there is one, from the nest to `args.line`.
void TakeLine(GpuScatterArgs& args) {
  kernel::Nest& nest = args.nest;
  args.line = {.length = 1};
  for (int loop = 0; loop < nest.rank; ++loop) {
    const int64_t* strides = nest.strides[loop];
    if (strides[GpuScatterArgs::kCells] != 0 || nest.sizes[loop] == 1) continue;
    args.line = {std::exchange(nest.sizes[loop], 1),
                 strides[GpuScatterArgs::kIndices],
                 strides[GpuScatterArgs::kValues]};
    nest.count /= args.line.length;
  }
}

// 0 if a line's updates are so few that to compare each with all the others is
// quicker than to stage every cell, and else 1.
Dim IsWorthStaging(const Scatter& scatter) {
  // Staging moves more bytes for a cell than so many comparisons take time for.
  constexpr int64_t kComparisonsPerCell = 16;
  const Dim updates = Min(LineLength(scatter), kernel::kLongRun);
  const Dim cells = Min(AtLeast1d(scatter.input.type)[scatter.axis],
                        kernel::kLongRun * kernel::kLongRun);
  const Dim excess = Max(
      Max(updates * updates - cells * kComparisonsPerCell, 2 * updates - cells),
      updates - (kernel::kLongRun - 1));
  return Min(Max(excess, 0), 1);
}

class GpuScatter {
 public:
  // `is_used` is 0 in the runs that another GpuScatter serves, and else 1.
  GpuScatter(const Scatter& scatter, TotalType total, const Dim& is_used,
             Lowering& lowering)
      : scatter_(scatter),
        failed_(lowering.AddScratch({.dtype = DType::kI32})) {
    const TensorType& output = lowering.output().type;
    const bool assigns = scatter.reduce == Reduce::kAssign;
    const bool staged = IsStaged(scatter) || total.dtype != output.dtype;
    const bool count_hits =
        scatter.reduce == Reduce::kMean || (staged && !scatter.include_self);
    const Dim is_full = staged ? IsWorthStaging(scatter) : 1;
    const Dim cells = is_used * is_full * output.Count();
    std::vector<std::string> names;
    const auto add = [&names](const char* name) {
      names.emplace_back(name);
      return static_cast<int>(names.size()) - 1;
    };
    check_ = add("CheckIndices");
    serial_ = add("ScatterSerial");
    if (assigns) assign_ = add("ScatterAssign");
    if (assigns && !scatter.unique_indices) {
      winners_ = lowering.AddScratch(
          {DType::kI32, scatter.indices_are_list
                            ? Shape{AtLeast1d(output)[scatter.axis]}
                            : Shape{cells}});
    }
    if (winners_ || (!scatter.include_self && !count_hits))
      reset_ = add("ScatterReset");
    if (assigns
            ? winners_.has_value()
            : SizeOf(total.dtype) == 4 || lowering.target().has_64bit_atomics) {
      atomic_ = add("ScatterAtomic");
    }
    // Atomics come in any order, and floats round differently in each.
    const bool rounds = RoundsTotals(scatter);
    if (rounds && lowering.deterministic()) atomic_.reset();
    swaps_ = scatter.reduce == Reduce::kProduct ||
             (rounds && lowering.target().backend == Backend::kHip);
    if (staged) {
      staging_ = {
          add("ScatterFew"), add("ScatterClear"), add("ScatterFinish"),
          lowering.AddScratch(total.ArrayOf(cells)),
          count_hits ? lowering.AddScratch({DType::kI64, {cells}}) : Operand()};
    }
    KernelSpec spec("gpu/scatter.h", std::move(names));
    ConfigureScatter(spec, scatter, total, count_hits, lowering);
    kernels_ = lowering.AddKernels(std::move(spec));
  }

  absl::Status Run(Launch& launch, const ScatterGeometry& geometry,
                   const Copier& copier) const {
    if (geometry.updates() == 0) return geometry.CopyInput(copier);
    SJ_RETURN_IF_ERROR(geometry.Check(kernels_[check_], Failed(launch)));
    if (geometry.output().count == 0) return absl::OkStatus();
    if (!staging_) {
      SJ_RETURN_IF_ERROR(geometry.CopyInput(copier, Failed(launch)));
      return Update(launch, geometry);
    }
    if (launch[staging_->totals].count == 0) {
      SJ_RETURN_IF_ERROR(geometry.CopyInput(copier, Failed(launch)));
      return UpdateFew(launch, geometry, staging_->few);
    }
    kernel::GpuScatterStageArgs args;
    geometry.StageArgs(/*cells_per_hit=*/1, args);
    args.totals = launch[staging_->totals].data;
    args.hits = DataOf<int64_t>(launch[staging_->hits]);
    args.failed = Failed(launch);
    args.narrow = IsNarrow(args.nest, kernel::ScatterStageArgs::kOperands);
    const Geometry grid = launch.GridFor(args.nest.count);
    SJ_RETURN_IF_ERROR(launch.Run(kernels_[staging_->clear], grid, args));
    SJ_RETURN_IF_ERROR(Update(launch, geometry));
    return launch.Run(kernels_[staging_->finish], grid, args);
  }

 private:
  struct Staging {
    int few;
    int clear;
    int finish;
    Operand totals;
    Operand hits;
  };

  uint32_t* Failed(const Launch& launch) const {
    return DataOf<uint32_t>(launch[failed_]);
  }

  absl::Status UpdateFew(Launch& launch, const ScatterGeometry& geometry,
                         int kernel) const {
    GpuScatterArgs args;
    geometry.GpuUpdateArgs(ScatterGeometry::Cells::kOutput,
                           /*each_index_once=*/false, args);
    const auto steps = geometry.StepsAlong(scatter_.axis);
    args.line = {geometry.line_length(), steps.indices, steps.values};
    args.failed = Failed(launch);
    return launch.Run(kernels_[kernel], launch.GridFor(args.nest.count), args);
  }

  absl::Status Update(Launch& launch, const ScatterGeometry& geometry) const {
    using enum ScatterGeometry::Cells;
    const TensorView& cells = geometry.output();
    GpuScatterArgs args;
    args.hits = staging_ ? DataOf<int64_t>(launch[staging_->hits]) : nullptr;
    args.winners = winners_ ? DataOf<uint32_t>(launch[*winners_]) : nullptr;
    args.failed = Failed(launch);
    const auto run = [&](std::optional<int> kernel, int lanes = 1) {
      if (!kernel) return absl::OkStatus();
      return launch.Run(kernels_[*kernel],
                        launch.GridFor(args.nest.count / lanes), args);
    };
    const bool serial =
        atomic_ ? geometry.line_length() > std::numeric_limits<uint32_t>::max()
                : !assign_;
    geometry.GpuUpdateArgs(staging_ ? kTotals : kOutput,
                           /*each_index_once=*/assign_ && !serial, args);
    if (staging_) args.cells = launch[staging_->totals].data;
    if (serial) {
      if (!assign_) SJ_RETURN_IF_ERROR(run(reset_));
      TakeLine(args);
      return run(serial_);
    }
    SJ_RETURN_IF_ERROR(run(reset_));
    if (atomic_) {
      // Of the threads that compare and swap one cell, one gets through each
      // round.
      constexpr int64_t kThreadsPerCell = 16;
      const int64_t threads =
          swaps_ && cells.count < args.nest.count / kThreadsPerCell
              ? cells.count * kThreadsPerCell
              : args.nest.count;
      SJ_RETURN_IF_ERROR(
          launch.Run(kernels_[*atomic_], launch.GridFor(threads), args));
    }
    if (!assign_) return absl::OkStatus();

    geometry.GpuUpdateArgs(kOutput, /*each_index_once=*/false, args);
    const int lanes = kernel::kPackBytes / SizeOf(cells.dtype);
    const kernel::Nest& nest = args.nest;
    args.packed = nest.sizes[0] % lanes == 0 && args.axis_stride % lanes == 0 &&
                  nest.strides[0][GpuScatterArgs::kIndices] == 0 &&
                  IsPackable(nest, GpuScatterArgs::kCells, cells, lanes) &&
                  IsPackable(nest, GpuScatterArgs::kValues,
                             launch[scatter_.values], lanes);
    return run(assign_, args.packed ? lanes : 1);
  }

  Scatter scatter_;
  Operand failed_;
  std::optional<Operand> winners_;
  std::optional<Staging> staging_;
  bool swaps_ = false;  // Whether nearly every update is a compare-and-swap.

  // Indices into `kernels_`, of which each scatter needs only some.
  KernelSet kernels_;
  int check_ = 0;
  int serial_ = 0;
  std::optional<int> reset_;
  std::optional<int> atomic_;
  std::optional<int> assign_;
};

}  // namespace

Launcher LowerGpuScatter(const Scatter& scatter, Lowering& lowering) {
  const Copier copier(lowering, lowering.output().type.dtype);
  const TotalType total = GpuTotalType(scatter);
  // Lines that are too long for totals of f32 get totals of f64.
  const Dim is_long =
      MayStall(scatter, total) ? IsLongRun(LineLength(scatter)) : 0;
  std::optional<GpuScatter> usual;
  std::optional<GpuScatter> wide;
  if (is_long.range().min < 1) {
    usual.emplace(scatter, total, 1 - is_long, lowering);
  }
  if (is_long.range().max > 0) {
    wide.emplace(scatter, TotalType{DType::kF64}, is_long, lowering);
  }
  return [=, output = lowering.output()](Launch& launch) {
    const ScatterGeometry geometry(scatter, output, launch);
    const bool widens = wide && geometry.line_length() >= kernel::kLongRun;
    return (widens ? wide : usual)->Run(launch, geometry, copier);
  };
}

}  // namespace sj
