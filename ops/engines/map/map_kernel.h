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
  // to `result_dtype`, and then converted to the first output's dtype. Further
  // outputs are what a chain keeps, and have the same shape.
  MapKernel(Lowering& lowering, KernelSpec spec, const MapFunction& function,
            std::vector<Operand> inputs, DType operand_dtype,
            DType result_dtype, absl::Span<const Operand> outputs);

  absl::Span<const Operand> inputs() const { return inputs_; }
  KernelSet::Id operator[](int i) const { return kernels_[i]; }

  // Sets the nest, and how to go through it. The views have the types that the
  // operands have, and the outputs are not empty.
  Geometry FillArgs(const Launch& launch, absl::Span<const TensorView> inputs,
                    absl::Span<const TensorView> outputs,
                    kernel::MapArgs& args) const;
  // The same for a kernel that stores no values, and so can follow its inputs
  // through memory. They broadcast to `shape`, which is not empty.
  Geometry FillArgs(const Launch& launch, absl::Span<const TensorView> inputs,
                    absl::Span<const int64_t> shape,
                    kernel::MapArgs& args) const;

  // Runs the first kernel. A GPU does nothing if `skip` points to anything but
  // 0.
  absl::Status Run(Launch& launch, absl::Span<const TensorView> inputs,
                   absl::Span<const TensorView> outputs,
                   const uint32_t* skip) const;

 private:
  Geometry FillForCpu(const Launch& launch, absl::Span<const TensorView> inputs,
                      absl::Span<const TensorView> outputs,
                      kernel::MapArgs& args) const;
  Geometry FillForGpu(const Launch& launch, absl::Span<const TensorView> inputs,
                      absl::Span<const TensorView> outputs,
                      kernel::MapArgs& args) const;

  std::vector<Operand> inputs_;
  std::vector<int> element_bytes_;  // Of the outputs, and then the inputs.
  int work_ = 0;                    // For one element, as in Launch::TasksFor.
  int widest_ = 0;                  // The size of the largest dtype.
  bool is_copy_;
  KernelSet kernels_;
};

}  // namespace sj

#endif  // SHAPEJIT_OPS_ENGINES_MAP_MAP_KERNEL_H_
