// The loops of a scatter, for any device.

#ifndef SHAPEJIT_OPS_SCATTER_GEOMETRY_H_
#define SHAPEJIT_OPS_SCATTER_GEOMETRY_H_

#include <array>

#include "jit/kernel_spec.h"
#include "ops/launch.h"
#include "ops/map.h"
#include "ops/scatter.h"
#include "ops/tensor_view.h"
#include "templates/common/scatter_args.h"

namespace sj {

// Sets the members of Config that common/scatter_args.h lists.
void ConfigureScatter(KernelSpec& spec, const Scatter& scatter, DType total,
                      bool count_hits, const Lowering& lowering);

// Whether a running total needs a wider type or a count beside it.
bool NeedsStaging(const Scatter& scatter);
DType TotalDType(const Scatter& scatter);

// One run's tensors, with 0-d ones seen as 1-d.
class ScatterGeometry {
 public:
  ScatterGeometry(const Scatter& scatter, const Operand& output,
                  Launch& launch);

  ScatterGeometry(const ScatterGeometry&) = delete;
  ScatterGeometry& operator=(const ScatterGeometry&) = delete;

  const TensorView& input() const { return input_; }
  const TensorView& output() const { return output_; }
  // The output's shape with contiguous strides, as staged totals have it.
  TensorView DenseCells() const;

  // Copies the input to the output, unless it is the output. `skip` is
  // Copier's.
  absl::Status CopyInput(const Copier& copier,
                         const uint32_t* skip = nullptr) const;

  // If this is 0, there are no arguments to fill in.
  int64_t updates() const { return updates_; }
  // How many of them lie along the axis, and so can hit one cell.
  int64_t line_length() const { return positions_[scatter_.axis]; }

  // Visits each index once, however far the indices are expanded.
  void CheckArgs(kernel::ScatterCheckArgs& args) const;
  // All but `hits`. The loops are in row-major order.
  void UpdateArgs(const TensorView& cells, kernel::ScatterArgs& args) const;
  // The same, with the winners and positions too. With `each_index_once`, the
  // nest leaves out the dims in which the indices expand.
  void GpuUpdateArgs(const TensorView& cells, bool each_index_once,
                     kernel::GpuScatterArgs& args) const;
  // All but the totals and their hits.
  void StageArgs(kernel::ScatterStageArgs& args) const;

 private:
  using Strides = std::array<DimArray, kernel::kMaxOperands>;

  Strides FillUpdateArgs(const TensorView& cells,
                         kernel::ScatterArgs& args) const;

  const Scatter& scatter_;
  Launch& launch_;
  TensorView input_;
  TensorView indices_;
  TensorView output_;
  DimArray list_sizes_;  // What `indices_` points to, if they are a list.
  DimArray list_strides_;
  DimArray positions_;
  int64_t updates_ = 1;
};

}  // namespace sj

#endif  // SHAPEJIT_OPS_SCATTER_GEOMETRY_H_
