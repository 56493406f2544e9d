#ifndef SHAPEJIT_OPS_CORE_OPERAND_H_
#define SHAPEJIT_OPS_CORE_OPERAND_H_

#include <cstdint>

#include "shape/tensor_type.h"

namespace sj {

// Something that a node's kernels read or write: an input, an output, scratch
// memory, or a scalar, which acts as a 0-d tensor.
struct Operand {
  static constexpr int kScalar = -1;

  int index = kScalar;  // Among the node's tensors.
  TensorType type;
  bool strided = false;  // If false, it is contiguous in every run.
  uint64_t scalar = 0;   // As EncodeScalar gives it.

  bool is_scalar() const { return index == kScalar; }
};

}  // namespace sj

#endif  // SHAPEJIT_OPS_CORE_OPERAND_H_
