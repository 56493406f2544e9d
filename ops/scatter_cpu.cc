#include <algorithm>
#include <string>
#include <vector>

#include "ops/launch.h"
#include "ops/map.h"
#include "ops/scatter.h"
#include "ops/scatter_geometry.h"

namespace sj {
namespace {

using kernel::CpuScatterArgs;

class CpuScatter {
 public:
  CpuScatter(const Scatter& scatter, Lowering& lowering)
      : scatter_(scatter),
        output_(lowering.output()),
        copier_(lowering, output_.type.dtype),
        always_staged_(NeedsStaging(scatter)),
        count_hits_(scatter.reduce == Reduce::kMean ||
                    (always_staged_ && !scatter.include_self)),
        can_stage_(always_staged_ || (scatter.reduce != Reduce::kAssign &&
                                      scatter.include_self)) {
    std::vector<std::string> kernels = {"ScatterCheck", "ScatterUpdate"};
    const DType total = TotalDType(scatter);
    if (can_stage_) {
      kernels.insert(kernels.end(), {"ScatterClear", "ScatterFinish"});
      const Dim cells = output_.type.Count();
      const Dim partials =
          (Min(cells, kMaxPartialCells) + kAlignment) * lowering.concurrency();
      const Dim count = always_staged_ ? Max(cells, partials) : partials;
      totals_ = lowering.AddScratch({total, {count}});
      if (count_hits_) hits_ = lowering.AddScratch({DType::kI64, {count}});
    }
    KernelSpec spec("cpu/scatter.h", std::move(kernels));
    ConfigureScatter(spec, scatter, total, count_hits_, lowering);
    kernels_ = lowering.AddKernels(std::move(spec));
  }

  absl::Status operator()(Launch& launch) const {
    const ScatterGeometry geometry(scatter_, output_, launch);
    if (geometry.updates() == 0) return geometry.CopyInput(copier_);
    if (geometry.output().count == 0) return Check(launch, geometry);

    CpuScatterArgs args;
    geometry.UpdateArgs(
        always_staged_ ? geometry.DenseCells() : geometry.output(), args);
    args.input = nullptr;
    args.fault = launch.fault_sink();
    if (kernel::Nest& nest = args.nest; nest.rank == 1) {
      nest.sizes[nest.rank++] = 1;
      std::ranges::fill(nest.strides[1], 0);
    }
    const int64_t tasks = Share(launch, geometry, args);
    if (always_staged_ || args.sharing == CpuScatterArgs::Sharing::kPartials) {
      return RunStaged(launch, geometry, tasks, args);
    }
    // The update finds bad indices too, but only after it has written.
    if (!geometry.output().fresh) SJ_RETURN_IF_ERROR(Check(launch, geometry));
    if (!CanCopyInTasks(launch, geometry, args)) {
      SJ_RETURN_IF_ERROR(geometry.CopyInput(copier_));
      return launch.Run(kernels_[kUpdate], {tasks}, args);
    }
    // Pieces of this size are still in a core's cache when their updates come.
    constexpr int64_t kPieceBytes = int64_t{256} << 10;
    const int64_t pieces = std::min(geometry.output().Bytes() / kPieceBytes,
                                    args.nest.sizes[args.shared_loop]);
    args.input = geometry.input().data;
    return launch.Run(kernels_[kUpdate], {std::max(tasks, pieces)}, args);
  }

 private:
  enum : uint8_t { kCheck, kUpdate, kClear, kFinish };
  static constexpr int64_t kMaxPartialCells = 1 << 16;

  absl::Status Check(Launch& launch, const ScatterGeometry& geometry) const {
    kernel::ScatterCheckArgs args;
    geometry.CheckArgs(args);
    return launch.Run(kernels_[kCheck], {launch.TasksFor(args.nest.count, 8)},
                      args);
  }

  // Whether the shared loop cuts all of the output into contiguous pieces, and
  // enough of them.
  static bool CanCopyInTasks(const Launch& launch,
                             const ScatterGeometry& geometry,
                             const CpuScatterArgs& args) {
    const TensorView& input = geometry.input();
    const TensorView& output = geometry.output();
    const int64_t size = args.nest.sizes[args.shared_loop];
    return args.sharing == CpuScatterArgs::Sharing::kLoop &&
           input.data != output.data && input.contiguous() &&
           output.contiguous() && size >= launch.device().concurrency &&
           size * args.nest.strides[args.shared_loop][CpuScatterArgs::kCells] ==
               output.count;
  }

  // Sets how tasks share the updates, and returns how many there are.
  int64_t Share(const Launch& launch, const ScatterGeometry& geometry,
                CpuScatterArgs& args) const {
    const kernel::Nest& nest = args.nest;
    const int64_t element_bytes = SizeOf(geometry.output().dtype);
    const bool whole_rows =
        nest.strides[0][CpuScatterArgs::kIndices] == 0 && nest.sizes[0] >= 4;
    const int64_t tasks =
        launch.TasksFor(nest.count, 2 * element_bytes + (whole_rows ? 0 : 16));
    const int64_t threads =
        std::min<int64_t>(tasks, launch.device().concurrency);
    args.sharing = CpuScatterArgs::Sharing::kLoop;
    // Tasks should not take turns at a cache line.
    constexpr int64_t kMinShareBytes = 1024;
    for (int loop = nest.rank - 1; loop >= 0; --loop) {
      args.shared_loop = loop;
      const int64_t bytes =
          nest.sizes[loop] * element_bytes *
          std::abs(nest.strides[loop][CpuScatterArgs::kCells]);
      const int64_t shares =
          std::min({tasks, nest.sizes[loop], bytes / kMinShareBytes});
      if (shares >= threads) return shares;
    }
    // Rows are so quick that sharing them pays only for larger jobs.
    constexpr int64_t kMinRowElements = 1 << 19;
    if (whole_rows && nest.count < kMinRowElements) return 1;
    const int64_t cells = geometry.output().count;
    // Partials are dense, so the nest must be for dense cells.
    const bool dense = always_staged_ || geometry.output().contiguous();
    if (!can_stage_ || !dense || cells > kMaxPartialCells ||
        4 * cells * threads > nest.count) {
      if (!whole_rows) return 1;
      args.sharing = CpuScatterArgs::Sharing::kAxis;
      return threads;
    }
    args.sharing = CpuScatterArgs::Sharing::kPartials;
    args.shared_loop = static_cast<int32_t>(
        std::max_element(nest.sizes, nest.sizes + nest.rank) - nest.sizes);
    return threads;
  }

  // Needs no separate check, since the output is written only at the end.
  absl::Status RunStaged(Launch& launch, const ScatterGeometry& geometry,
                         int64_t tasks, CpuScatterArgs& args) const {
    const bool partials = args.sharing == CpuScatterArgs::Sharing::kPartials;
    const int64_t cells = geometry.output().count;
    kernel::CpuScatterStageArgs stage;
    geometry.StageArgs(stage);
    args.cells = stage.totals = launch[totals_].data;
    args.hits = stage.hits = DataOf<int64_t>(launch[hits_]);
    args.partial_stride = stage.partial_stride =
        cells + (partials ? kAlignment : 0);
    stage.partial_count = partials ? tasks : 1;
    const Geometry over_cells = {launch.TasksFor(cells, 32)};
    SJ_RETURN_IF_ERROR(launch.Run(kernels_[kClear], over_cells, stage));
    SJ_RETURN_IF_ERROR(launch.Run(kernels_[kUpdate], {tasks}, args));
    return launch.Run(kernels_[kFinish], over_cells, stage);
  }

  Scatter scatter_;
  Operand output_;
  Copier copier_;
  bool always_staged_;
  bool count_hits_;
  bool can_stage_;
  Operand totals_;
  Operand hits_;
  KernelSet kernels_;
};

}  // namespace

Launcher LowerCpuScatter(const Scatter& scatter, Lowering& lowering) {
  return CpuScatter(scatter, lowering);
}

}  // namespace sj
