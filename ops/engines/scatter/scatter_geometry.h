// The loops of a scatter, for any device.

#ifndef SHAPEJIT_OPS_ENGINES_SCATTER_SCATTER_GEOMETRY_H_
#define SHAPEJIT_OPS_ENGINES_SCATTER_SCATTER_GEOMETRY_H_

#include <array>

#include "jit/kernel_spec.h"
#include "ops/core/launch.h"
#include "ops/core/tensor_view.h"
#include "ops/engines/map/map.h"
#include "ops/engines/scatter/scatter.h"
#include "templates/common/scatter_args.h"

namespace sj {

// What the updates of a cell are gathered in.
struct TotalType {
  DType dtype;
  bool is_128_bits = false;  // Two of `dtype`, which is i64.

  TensorType ArrayOf(const Dim& count) const {
    return {dtype, {count * (is_128_bits ? 2 : 1)}};
  }
};

// Sets the members of Config that common/scatter_args.h lists.
void ConfigureScatter(KernelSpec& spec, const Scatter& scatter, TotalType total,
                      bool count_hits, const Lowering& lowering);

// Whether each update of a cell rounds its total.
bool RoundsTotals(const Scatter& scatter);
// Whether those roundings grow with the total, so that a long run in f32 must
// be cut short. A product would gain nothing, and its parts could overflow.
bool MayStall(const Scatter& scatter, TotalType total);
// Whether a running total needs a wider type or a count beside it.
bool NeedsStaging(const Scatter& scatter);
TotalType TotalTypeOf(const Scatter& scatter);
// How many updates lie along the axis, and so can hit one cell.
Dim LineLength(const Scatter& scatter);

// One run's tensors, with 0-d ones seen as 1-d.
class ScatterGeometry {
 public:
  // Which cells the updates go to.
  enum class Cells : uint8_t { kOutput, kTotals };

  ScatterGeometry(const Scatter& scatter, const Operand& output,
                  Launch& launch);

  // The part of `whole` that goes to the first `size` steps of a dim other than
  // the axis. `whole` reaches every line.
  ScatterGeometry(const ScatterGeometry& whole, int dim, int64_t size);

  ScatterGeometry(const ScatterGeometry&) = delete;
  ScatterGeometry& operator=(const ScatterGeometry&) = delete;

  const TensorView& input() const { return input_; }
  const TensorView& output() const { return output_; }
  int64_t axis_size() const { return input_.sizes[scatter_.axis]; }

  // If this is 0, there are no arguments to fill in.
  int64_t updates() const { return updates_; }
  int64_t line_length() const { return positions_[scatter_.axis]; }
  // Whether the indices are nowhere smaller than the output, off the axis.
  bool ReachesEveryLine() const;
  // Each tensor's stride in a dim, or 0 if it is broadcast there.
  kernel::CpuScatterPieces::Steps StepsAlong(int dim) const;

  // Copies the input to the output, unless it is the output. `skip` is
  // Copier's.
  absl::Status CopyInput(const Copier& copier,
                         const uint32_t* skip = nullptr) const;
  // As CheckIndices does.
  absl::Status Check(KernelSet::Id kernel, uint32_t* failed = nullptr) const;

  // The output's strides if it had no gaps, and none were negative.
  DimArray DenseStrides() const;

  // These set the members of ScatterArgs but for the address of totals. Loops
  // follow the tensors through memory.
  //
  // This sets the strides of the hits too, and how loops 0 and 1 are run.
  void CpuUpdateArgs(Cells cells, bool with_hits,
                     kernel::CpuScatterArgs& args) const;
  // This sets the winners' strides and `narrow` too. With `each_index_once`,
  // the nest leaves out the dims in which the indices expand.
  void GpuUpdateArgs(Cells cells, bool each_index_once,
                     kernel::GpuScatterArgs& args) const;

  // All but the addresses of the totals and their hits.
  void StageArgs(int64_t cells_per_hit, kernel::ScatterStageArgs& args) const;

 private:
  using Strides = std::array<DimArray, kernel::kMaxOperands>;

  Strides FillUpdateArgs(Cells cells, kernel::ScatterArgs& args) const;
  void BuildUpdateNest(DimArray sizes, absl::Span<DimArray> strides,
                       kernel::ScatterArgs& args) const;

  const Scatter& scatter_;
  Launch& launch_;
  TensorView input_;
  TensorView indices_;
  TensorView output_;
  DimArray list_sizes_;  // What `indices_` points to, if they are a list.
  DimArray list_strides_;
  DimArray part_sizes_;  // What `input_` and `output_` point to, in a part.
  DimArray input_strides_;
  DimArray output_strides_;
  DimArray positions_ = {};
  int64_t updates_ = 1;
};

}  // namespace sj

#endif  // SHAPEJIT_OPS_ENGINES_SCATTER_SCATTER_GEOMETRY_H_
