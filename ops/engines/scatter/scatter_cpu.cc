#include <algorithm>
#include <cstdlib>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ops/core/launch.h"
#include "ops/engines/carries.h"
#include "ops/engines/map/map.h"
#include "ops/engines/scatter/scatter.h"
#include "ops/engines/scatter/scatter_geometry.h"

namespace sj {
namespace {

using kernel::CpuScatterArgs;

// The most totals that one thread has to itself.
constexpr int64_t kMaxOwnCells = 1 << 16;

// How a dim of the output is cut into pieces.
struct PieceCut {
  int dim;
  int64_t size;
};

// Nothing if pieces would be too large for a cache, too few, or so thin that
// they waste most of each cache line.
std::optional<PieceCut> ChoosePieceCut(const ScatterGeometry& geometry,
                                       int axis, bool whole_rows,
                                       int64_t threads) {
  constexpr int64_t kUsualCells = kMaxOwnCells / 8;
  // In neighbouring elements of any tensor.
  constexpr int64_t kGranule = 16;
  constexpr int64_t kThickEnough = 128;
  const int64_t thinnest = whole_rows ? kThickEnough : kGranule;
  const TensorView& output = geometry.output();
  std::optional<PieceCut> cut;
  int64_t outermost = 0;
  for (int d = 0; d < output.rank; ++d) {
    const auto steps = geometry.StepsAlong(d);
    if (d == axis || std::abs(steps.output) <= outermost) continue;
    int64_t step = kThickEnough;
    for (const int64_t stride : {steps.output, steps.indices, steps.values}) {
      if (stride != 0) step = std::min(step, std::abs(stride));
    }
    const int64_t cells = output.count / output.sizes[d];
    int64_t size = std::min(
        {std::max(kUsualCells / cells, kernel::CeilDiv(kThickEnough, step)),
         kMaxOwnCells / cells, output.sizes[d] / threads});
    if (size * step < thinnest) continue;
    if (size > kGranule) size -= size % kGranule;
    cut = {d, size};
    outermost = std::abs(steps.output);
  }
  return cut;
}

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
    const TotalType total = TotalTypeOf(scatter);
    const bool carries = MayStall(scatter, total);
    const Dim cells = output_.type.Count();
    const Dim partials =
        (Min(cells, kMaxOwnCells) + kAlignment) * lowering.concurrency();
    const Dim either = Max(cells, partials);
    if (can_stage_) {
      totals_ = lowering.AddScratch(
          total.ArrayOf(always_staged_ ? either : partials));
    }
    if (count_hits_) {
      hits_ = lowering.AddScratch({DType::kI64, {either}});
    } else if (carries) {
      hits_ = lowering.AddScratch(
          {DType::kU8, {IsLongRun(LineLength(scatter)) * either}});
    }
    if (carries) {
      Shape lines = AtLeast1d(output_.type);
      const Dim axis_size = std::exchange(lines[scatter.axis], 1);
      carries_.emplace(lowering,
                       TermLines<Dim>{Product(lines), LineLength(scatter),
                                      axis_size * lowering.concurrency()});
    }

    std::vector<std::string> kernels = {"CheckIndices", "ScatterUpdate"};
    if (can_stage_ || carries) {
      kernels.insert(kernels.end(),
                     {"ScatterClear", "ScatterMerge", "ScatterFinish"});
    }
    if (always_staged_ || carries) kernels.emplace_back("ScatterPieces");
    if (carries) {
      kernels.insert(kernels.end(), {"ScatterClearHit", "SettleCarries"});
    }
    KernelSpec spec("cpu/scatter.h", std::move(kernels));
    ConfigureScatter(spec, scatter, total, count_hits_, lowering);
    kernels_ = lowering.AddKernels(std::move(spec));
  }

  absl::Status operator()(Launch& launch) const {
    const ScatterGeometry geometry(scatter_, output_, launch);
    if (geometry.updates() == 0) return geometry.CopyInput(copier_);
    if (geometry.output().count == 0) return geometry.Check(kernels_[kCheck]);

    CpuScatterArgs args;
    FillArgs(launch, geometry, always_staged_, args);
    if (const std::optional<PieceCut> cut =
            CutToStage(launch, geometry, args)) {
      return RunInPieces(launch, geometry, *cut);
    }
    const int64_t tasks = Share(launch, geometry, args);
    const bool partials = args.sharing == Sharing::kPartials;
    if (partials) {
      if (!always_staged_) FillArgs(launch, geometry, /*staged=*/true, args);
      const int64_t* const sizes = args.nest.sizes;
      args.shared_loop =
          static_cast<int32_t>(std::max_element(sizes + FirstLoopToShare(args),
                                                sizes + args.nest.rank) -
                               sizes);
    }
    return always_staged_ || partials
               ? RunStaged(launch, geometry, tasks, args)
               : RunDirect(launch, geometry, tasks, args);
  }

 private:
  using Sharing = CpuScatterArgs::Sharing;
  enum : uint8_t {
    kCheck,
    kUpdate,
    kClear,
    kMerge,
    kFinish,
    kPieces,
    kClearHit,
    kSettle
  };
  // Merging each one is another rounding.
  static constexpr int64_t kMaxPartials = kernel::kLongRun / 2;

  bool MustCarry(const ScatterGeometry& geometry) const {
    return carries_ && geometry.line_length() >= kernel::kLongRun;
  }

  static int64_t CellsPerHit(const CpuScatterArgs& args) {
    return args.whole_rows && args.hits != nullptr ? args.nest.sizes[0] : 1;
  }

  // Cells that share their hits must go to one task.
  static int FirstLoopToShare(const CpuScatterArgs& args) {
    return CellsPerHit(args) > 1 ? 1 : 0;
  }

  static bool HasLongRows(const CpuScatterArgs& args) {
    return args.whole_rows && args.nest.sizes[0] >= 8;
  }

  static int64_t TasksFor(const Launch& launch, const ScatterGeometry& geometry,
                          const CpuScatterArgs& args) {
    return launch.TasksFor(
        geometry.updates(),
        2 * SizeOf(geometry.output().dtype) + (HasLongRows(args) ? 0 : 16));
  }

  // All but how tasks share the work.
  void FillArgs(Launch& launch, const ScatterGeometry& geometry, bool staged,
                CpuScatterArgs& args) const {
    using enum ScatterGeometry::Cells;
    const bool with_hits = count_hits_ || MustCarry(geometry);
    geometry.CpuUpdateArgs(staged ? kTotals : kOutput, with_hits, args);
    if (staged) args.cells = launch[totals_].data;
    args.hits = with_hits ? launch[hits_].data : nullptr;
    args.carries = {};
    args.partial_stride = args.partial_hit_stride = 0;
    args.input = nullptr;
    args.fault = launch.fault_sink();
  }

  // Sets how tasks share the updates, and returns how many there are.
  int64_t Share(const Launch& launch, const ScatterGeometry& geometry,
                CpuScatterArgs& args) const {
    const kernel::Nest& nest = args.nest;
    const int64_t element_bytes = SizeOf(geometry.output().dtype);
    const bool long_rows = HasLongRows(args);
    const int64_t tasks = TasksFor(launch, geometry, args);
    const int64_t threads =
        std::min<int64_t>(tasks, launch.device().concurrency);
    args.sharing = Sharing::kLoop;
    args.shared_loop = nest.rank - 1;
    // Tasks should not take turns at a cache line.
    constexpr int64_t kMinShareBytes = 1024;
    for (int loop = nest.rank - 1; loop >= FirstLoopToShare(args); --loop) {
      const int64_t bytes =
          nest.sizes[loop] * element_bytes *
          std::abs(nest.strides[loop][CpuScatterArgs::kCells]);
      const int64_t shares =
          std::min({tasks, nest.sizes[loop], bytes / kMinShareBytes});
      if (shares < threads) continue;
      args.shared_loop = loop;
      return shares;
    }
    // Rows are so quick that sharing them pays only for larger jobs.
    constexpr int64_t kMinRowElements = 1 << 19;
    if (threads == 1 || (long_rows && nest.count < kMinRowElements)) return 1;
    const int64_t cells = geometry.output().count;
    // A part of a product may overflow where the whole, in order, does not.
    const bool has_parts =
        scatter_.reduce != Reduce::kProduct || !RoundsTotals(scatter_);
    if (can_stage_ && has_parts && cells <= kMaxOwnCells &&
        4 * cells * threads <= nest.count) {
      args.sharing = Sharing::kPartials;
      return std::min(threads, kMaxPartials);
    }
    // Each task reads all indices, which is much of the work if rows are short.
    if (!args.whole_rows || (!long_rows && cells <= kMaxOwnCells)) return 1;
    args.sharing = Sharing::kAxis;
    return threads;
  }

  // Whether the shared loop cuts all of the output into contiguous pieces, and
  // enough of them.
  static bool CanCopyInTasks(const Launch& launch,
                             const ScatterGeometry& geometry,
                             const CpuScatterArgs& args) {
    const TensorView& input = geometry.input();
    const TensorView& output = geometry.output();
    const int64_t size = args.nest.sizes[args.shared_loop];
    if (args.sharing != Sharing::kLoop || input.data == output.data ||
        size < launch.device().concurrency ||
        size * args.nest.strides[args.shared_loop][CpuScatterArgs::kCells] !=
            output.count) {
      return false;
    }
    const DimArray dense = geometry.DenseStrides();
    const DimArray from = input.Strides();
    const DimArray to = output.Strides();
    for (int d = 0; d < output.rank; ++d) {
      if (output.sizes[d] > 1 && (from[d] != dense[d] || to[d] != dense[d])) {
        return false;
      }
    }
    return true;
  }

  absl::Status RunDirect(Launch& launch, const ScatterGeometry& geometry,
                         int64_t tasks, CpuScatterArgs& args) const {
    // The update finds bad indices too, but only after it has written.
    if (!geometry.output().fresh) {
      SJ_RETURN_IF_ERROR(geometry.Check(kernels_[kCheck]));
    }
    if (args.hits != nullptr) {
      SJ_RETURN_IF_ERROR(ClearTallies(launch, geometry, args));
    }
    if (CanCopyInTasks(launch, geometry, args)) {
      // Pieces of this size are still in a core's cache when their updates
      // come.
      constexpr int64_t kPieceBytes = int64_t{256} << 10;
      tasks = std::max(tasks, std::min(geometry.output().Bytes() / kPieceBytes,
                                       args.nest.sizes[args.shared_loop]));
      args.input = geometry.input().data;
    } else {
      SJ_RETURN_IF_ERROR(geometry.CopyInput(copier_));
    }
    return Update(launch, geometry, tasks, args);
  }

  // A few updates of a large tensor, in place, must not cost as much as all.
  absl::Status ClearTallies(Launch& launch, const ScatterGeometry& geometry,
                            const CpuScatterArgs& args) const {
    constexpr int64_t kCellsPerUpdate = 64;
    if (geometry.updates() < geometry.output().count / kCellsPerUpdate) {
      return launch.Run(kernels_[kClearHit], {1}, args);
    }
    const kernel::CpuScatterTotals tallies = {
        .totals = args.cells,
        .hits = args.hits,
        .partials = 1,
        .hit_count = geometry.output().count / CellsPerHit(args)};
    return launch.Run(kernels_[kClear], {launch.TasksFor(tallies.hit_count, 1)},
                      tallies);
  }

  // Needs no separate check, since the output is written only at the end.
  absl::Status RunStaged(Launch& launch, const ScatterGeometry& geometry,
                         int64_t tasks, CpuScatterArgs& args) const {
    const int64_t cells = geometry.output().count;
    kernel::CpuScatterTotals totals = TotalsOf(geometry, args);
    if (args.sharing == Sharing::kPartials) {
      // Padded, so that two partials never share a cache line.
      totals.partials = tasks;
      args.partial_stride = totals.total_count += kAlignment;
      if (args.hits != nullptr) {
        args.partial_hit_stride = totals.hit_count += kAlignment;
      }
    }
    const Geometry over_totals = {launch.TasksFor(cells, 8 * totals.partials)};
    SJ_RETURN_IF_ERROR(launch.Run(kernels_[kClear], over_totals, totals));
    SJ_RETURN_IF_ERROR(Update(launch, geometry, tasks, args));
    if (totals.partials > 1) {
      SJ_RETURN_IF_ERROR(launch.Run(kernels_[kMerge], over_totals, totals));
    }
    kernel::ScatterStageArgs stage;
    FillStageArgs(geometry, args, stage);
    return launch.Run(kernels_[kFinish], {launch.TasksFor(cells, 16)}, stage);
  }

  static kernel::CpuScatterTotals TotalsOf(const ScatterGeometry& geometry,
                                           const CpuScatterArgs& args) {
    const int64_t cells = geometry.output().count;
    return {.totals = args.cells,
            .hits = args.hits,
            .partials = 1,
            .total_count = cells,
            .hit_count = args.hits != nullptr ? cells / CellsPerHit(args) : 0};
  }

  void FillStageArgs(const ScatterGeometry& geometry,
                     const CpuScatterArgs& args,
                     kernel::ScatterStageArgs& stage) const {
    geometry.StageArgs(count_hits_ ? CellsPerHit(args) : 1, stage);
    stage.totals = args.cells;
    stage.hits = static_cast<int64_t*>(args.hits);
  }

  // `copies` is how many totals a cell has.
  kernel::CarryTable CarriesFor(const Launch& launch,
                                const ScatterGeometry& geometry,
                                int64_t cells_per_hit,
                                int64_t copies = 1) const {
    if (!MustCarry(geometry)) return {};
    const int64_t terms = geometry.line_length();
    return carries_->TableFor(
        launch,
        {geometry.updates() / terms, terms, geometry.axis_size() * copies},
        cells_per_hit);
  }

  absl::Status Update(Launch& launch, const ScatterGeometry& geometry,
                      int64_t tasks, CpuScatterArgs& args) const {
    args.carries = CarriesFor(launch, geometry, CellsPerHit(args),
                              args.sharing == Sharing::kPartials ? tasks : 1);
    Carries::Clear(args.carries);
    SJ_RETURN_IF_ERROR(launch.Run(kernels_[kUpdate], {tasks}, args));
    return Carries::Settle(launch, kernels_[kSettle], args.carries);
  }

  // Pieces keep totals and hits in a cache. That is worth staging for if each
  // cell has a tally, many are hit, and they are not taken a line at a time.
  std::optional<PieceCut> CutToStage(const Launch& launch,
                                     const ScatterGeometry& geometry,
                                     const CpuScatterArgs& args) const {
    const int64_t cells = geometry.output().count;
    const bool across_lines =
        !args.whole_rows && args.nest.strides[0][CpuScatterArgs::kCells] != 0;
    const bool stages =
        always_staged_ || (can_stage_ && args.hits != nullptr && across_lines &&
                           geometry.updates() >= cells / 8);
    if (!stages || cells <= kMaxOwnCells || !geometry.ReachesEveryLine()) {
      return std::nullopt;
    }
    return ChoosePieceCut(geometry, scatter_.axis, args.whole_rows,
                          launch.device().concurrency);
  }

  absl::Status RunInPieces(Launch& launch, const ScatterGeometry& geometry,
                           PieceCut cut) const {
    if (!geometry.output().fresh) {
      SJ_RETURN_IF_ERROR(geometry.Check(kernels_[kCheck]));
    }
    const auto fill = [&](const ScatterGeometry& part,
                          kernel::CpuScatterPiece& piece) {
      CpuScatterArgs& update = piece.update;
      FillArgs(launch, part, /*staged=*/true, update);
      update.sharing = Sharing::kLoop;
      update.shared_loop = 0;
      update.carries = CarriesFor(launch, part, CellsPerHit(update));
      piece.totals = TotalsOf(part, update);
      FillStageArgs(part, update, piece.stage);
    };
    const int64_t size = geometry.output().sizes[cut.dim];
    const ScatterGeometry whole(geometry, cut.dim, cut.size);
    kernel::CpuScatterPieces args;
    args.count = kernel::CeilDiv(size, cut.size);
    fill(whole, args.whole);
    fill({geometry, cut.dim, size - (args.count - 1) * cut.size}, args.last);
    const auto steps = geometry.StepsAlong(cut.dim);
    args.steps = {steps.input * cut.size, steps.output * cut.size,
                  steps.indices * cut.size, steps.values * cut.size};
    args.task_cells = whole.output().count + kAlignment;
    args.task_slots = CarriesFor(launch, whole, /*cells_per_hit=*/1).slots;
    const int64_t room =
        (kMaxOwnCells + kAlignment) * launch.device().concurrency;
    const int64_t tasks = std::min(
        {launch.TasksFor(std::max(geometry.updates(), geometry.output().count),
                         16),
         size / cut.size, room / args.task_cells});
    return launch.Run(kernels_[kPieces], {tasks}, args);
  }

  Scatter scatter_;
  Operand output_;
  Copier copier_;
  bool always_staged_;
  bool count_hits_;
  bool can_stage_;
  Operand totals_;
  Operand hits_;
  std::optional<Carries> carries_;  // If totals round in f32.
  KernelSet kernels_;
};

}  // namespace

Launcher LowerCpuScatter(const Scatter& scatter, Lowering& lowering) {
  return CpuScatter(scatter, lowering);
}

}  // namespace sj
