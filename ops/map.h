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
#include "ops/launch.h"
#include "ops/lowering.h"
#include "ops/tensor_view.h"

namespace sj {

struct MapFunction {
  std::string header;  // Relative to templates/.
  std::string name;    // Of the functor there.
  // How many times longer it takes than moving its elements.
  int cost = 1;
};

// What decides how a launch is cut up.
struct MapCost {
  int bytes;   // The work for one element, as in Launch::TasksFor.
  int widest;  // The size of the largest dtype.
};

class Map {
 public:
  // Each input is converted to `operand_dtype`. The function's value is rounded
  // to `result_dtype`, and then converted to the output's dtype.
  Map(Lowering& lowering, const MapFunction& function,
      std::vector<Operand> inputs, DType operand_dtype, DType result_dtype,
      Operand output);

  absl::Status operator()(Launch& launch) const;

 private:
  std::vector<Operand> inputs_;
  Operand output_;
  MapCost cost_;
  KernelSet kernels_;
};

// Copies between tensors of one dtype, with any strides.
class Copier {
 public:
  Copier(Lowering& lowering, DType dtype);

  // `from` broadcasts to the shape of `to`, and they do not overlap. A GPU
  // copies nothing if `skip` points to anything but 0.
  absl::Status Run(Launch& launch, const TensorView& from, const TensorView& to,
                   const uint32_t* skip = nullptr) const;

 private:
  KernelSet kernels_;
};

}  // namespace sj

#endif  // SHAPEJIT_OPS_MAP_H_
