#ifndef SHAPEJIT_SHAPE_TENSOR_TYPE_H_
#define SHAPEJIT_SHAPE_TENSOR_TYPE_H_

#include <string>
#include <vector>

#include "absl/types/span.h"
#include "base/dtype.h"
#include "shape/dim.h"

namespace sj {

using Shape = std::vector<Dim>;

struct TensorType {
  DType dtype = DType::kF32;
  Shape shape;

  int rank() const { return static_cast<int>(shape.size()); }
  Dim Count() const { return Product(shape); }
  Dim Bytes() const { return Count() * SizeOf(dtype); }

  // The size in bytes if no dim were 0. A type is valid only if this does not
  // overflow, which keeps every stride and partial product in range too.
  Dim NominalBytes() const;

  // As in "bf16[batch,seq<=4096,768]".
  std::string ToString() const;
};

// A symbol's name with what is known of it, as in "n%16<=4096".
std::string Declaration(const Atom& symbol);

}  // namespace sj

#endif  // SHAPEJIT_SHAPE_TENSOR_TYPE_H_
