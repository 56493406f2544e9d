// The launch of one function over inputs that broadcast, with any strides and
// dtypes.

#ifndef SHAPEJIT_OPS_ENGINES_MAP_MAP_KERNEL_H_
#define SHAPEJIT_OPS_ENGINES_MAP_MAP_KERNEL_H_

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "base/dtype.h"
#include "base/status.h"
#include "ops/core/expression.h"
#include "ops/core/launch.h"
#include "ops/core/lowering.h"
#include "ops/core/tensor_view.h"
#include "templates/common/map_args.h"

namespace sj {

// Kernels that take the Config and the arguments of common/map_args.h.
class MapKernel {
 public:
  // Each input is converted to `operand_dtype`. The function's value is rounded
  // to `result_dtype`, and then converted to the output's dtype.
  MapKernel(Lowering& lowering, KernelSpec spec, const MapFunction& function,
            std::vector<Operand> inputs, DType operand_dtype,
            DType result_dtype, const Operand& output);

  absl::Span<const Operand> inputs() const { return inputs_; }
  KernelSet::Id operator[](int i) const { return kernels_[i]; }

  // Sets all of `args` but `skip`. The views have the types that the operands
  // have, and the output is not empty.
  Geometry FillArgs(const Launch& launch, absl::Span<const TensorView> inputs,
                    const TensorView& output, kernel::MapArgs& args) const;
  // The same for a kernel that stores no values, and so can follow its inputs
  // through memory. They broadcast to `shape`, which is not empty.
  Geometry FillArgs(const Launch& launch, absl::Span<const TensorView> inputs,
                    absl::Span<const int64_t> shape,
                    kernel::MapArgs& args) const;

  // Runs the first kernel. A GPU does nothing if `skip` points to anything but
  // 0.
  absl::Status Run(Launch& launch, absl::Span<const TensorView> inputs,
                   const TensorView& output, const uint32_t* skip) const;

 private:
  std::vector<Operand> inputs_;
  int work_;      // For one element, as in Launch::TasksFor.
  int widest_;    // The size of the largest dtype.
  bool is_copy_;  // As kIsCopy in cpu/map.h.
  KernelSet kernels_;
};

}  // namespace sj

#endif  // SHAPEJIT_OPS_ENGINES_MAP_MAP_KERNEL_H_
