// The elementwise engine: one function, over inputs that broadcast, with any
// strides and dtypes.

#ifndef SHAPEJIT_OPS_MAP_H_
#define SHAPEJIT_OPS_MAP_H_

#include <string>
#include <vector>

#include "absl/types/span.h"
#include "base/dtype.h"
#include "base/status.h"
#include "ops/call.h"
#include "ops/expression.h"
#include "ops/launch.h"
#include "ops/lowering.h"
#include "ops/tensor_view.h"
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

  // Runs the first kernel. A GPU does nothing if `skip` points to anything but
  // 0.
  absl::Status Run(Launch& launch, absl::Span<const TensorView> inputs,
                   const TensorView& output, const uint32_t* skip) const;

 private:
  std::vector<Operand> inputs_;
  int work_;    // For one element, as in Launch::TasksFor.
  int widest_;  // The size of the largest dtype.
  KernelSet kernels_;
};

// An elementwise node. It may work in place on any input.
class Map {
 public:
  Map(Lowering& lowering, const MapFunction& function,
      std::vector<Operand> inputs, DType operand_dtype, DType result_dtype,
      Operand output);
  // These write the node's output.
  Map(Lowering& lowering, Element element);
  Map(Lowering& lowering, const Expression& chain);

  absl::Status operator()(Launch& launch) const;

  // For an operator that adds dims to its inputs, or checks them first.
  absl::Status Run(Launch& launch, absl::Span<const TensorView> inputs,
                   const uint32_t* skip) const {
    return kernel_.Run(launch, inputs, launch[output_], skip);
  }

 private:
  void AllowInPlace(Lowering& lowering) const;

  Operand output_;
  MapKernel kernel_;
};

// What lets one kernel move the elements of all dtypes of a size.
DType IntegerOfSameSize(DType dtype);

// Copies between tensors with any strides, and converts on the way.
class Copier {
 public:
  Copier(Lowering& lowering, DType from, DType to);
  Copier(Lowering& lowering, DType dtype) : Copier(lowering, dtype, dtype) {}

  // `from` broadcasts to the shape of `to`, and they do not overlap. A GPU
  // copies nothing if `skip` points to anything but 0.
  absl::Status Run(Launch& launch, const TensorView& from, const TensorView& to,
                   const uint32_t* skip = nullptr) const {
    return kernel_.Run(launch, {&from, 1}, to, skip);
  }

 private:
  MapKernel kernel_;
};

}  // namespace sj

#endif  // SHAPEJIT_OPS_MAP_H_
