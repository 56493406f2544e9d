// The elementwise engine: one function, over inputs that broadcast, with any
// strides and dtypes.

#ifndef SHAPEJIT_OPS_ENGINES_MAP_MAP_H_
#define SHAPEJIT_OPS_ENGINES_MAP_MAP_H_

#include <string>
#include <vector>

#include "absl/types/span.h"
#include "base/dtype.h"
#include "base/status.h"
#include "ops/core/call.h"
#include "ops/core/expression.h"
#include "ops/core/launch.h"
#include "ops/core/lowering.h"
#include "ops/core/tensor_view.h"
#include "ops/engines/map/map_check.h"
#include "ops/engines/map/map_kernel.h"

namespace sj {

// An elementwise node. It may work in place on any input.
class Map {
 public:
  Map(Lowering& lowering, const Element& element);
  // The node's outputs are the chain's result, and then what it keeps.
  Map(Lowering& lowering, const Expression& chain);

  absl::Status operator()(Launch& launch) const;

  // For an operator that adds dims to its inputs.
  absl::Status Run(Launch& launch, absl::Span<const TensorView> inputs) const;

 private:
  Map(Lowering& lowering, MapKernel kernel,
      absl::Span<const ElementCheck> checks);

  std::vector<Operand> outputs_;
  MapKernel kernel_;
  MapCheck check_;
};

// Computes a chain that has no checks into a tensor of the caller's choice.
class ChainWriter {
 public:
  ChainWriter(Lowering& lowering, const Expression& chain,
              const TensorType& result);

  // `to` has that type, is contiguous, and is apart from the chain's inputs.
  absl::Status Run(Launch& launch, const TensorView& to) const;

 private:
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
    return kernel_.Run(launch, {&from, 1}, {&to, 1}, skip);
  }

 private:
  MapKernel kernel_;
};

}  // namespace sj

#endif  // SHAPEJIT_OPS_ENGINES_MAP_MAP_H_
