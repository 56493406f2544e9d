#ifndef SHAPEJIT_SHAPE_TENSOR_TYPE_H_
#define SHAPEJIT_SHAPE_TENSOR_TYPE_H_

#include <string>
#include <vector>

#include "absl/types/span.h"
#include "base/dtype.h"
#include "shape/dim.h"

namespace sj {

using Shape = std::vector<Dim>;

// Whether every size is a number.
bool IsKnown(const Shape& shape);

struct TensorType {
  DType dtype = DType::kF32;
  Shape shape;
  // Whether it is 0-d and promotes as a scalar does: its kind counts, but not
  // its dtype. Such a tensor is a size, or is computed from sizes and scalars.
  bool weak = false;

  int rank() const { return static_cast<int>(shape.size()); }
  Dim Count() const { return Product(shape); }
  Dim Bytes() const { return Count() * SizeOf(dtype); }

  // The size in bytes if no dim were 0. A type is valid only if this does not
  // overflow, which keeps every stride and partial product in range too.
  Dim NominalBytes() const;

  // As in "bf16[batch,seq<=4096,768]".
  std::string ToString(const SymbolNames& names = {}) const;
};

// A symbol's name with what is known of it, as in "n%16<=4096".
std::string Declaration(const Atom& symbol);

}  // namespace sj

#endif  // SHAPEJIT_SHAPE_TENSOR_TYPE_H_
