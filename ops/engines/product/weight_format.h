// The forms in which a plan may hold the constant right factor of a product.
// The internal operator pack(input, format) makes one from a matrix with any
// strides, and packed_matmul(input, packed, format, columns) multiplies by it.

#ifndef SHAPEJIT_OPS_ENGINES_PRODUCT_WEIGHT_FORMAT_H_
#define SHAPEJIT_OPS_ENGINES_PRODUCT_WEIGHT_FORMAT_H_

#include <cstddef>

#include "absl/strings/string_view.h"
#include "ops/core/tensor_view.h"
#include "runtime/target.h"
#include "shape/tensor_type.h"

namespace sj {

struct WeightFormat {
  absl::string_view name;
  // Undoes `pack` exactly. Both are in host memory, and the matrix may have any
  // strides.
  void (*unpack)(const std::byte* packed, const TensorView& matrix);
};

// The format in which `right`, a matrix of known sizes, is best multiplied by
// `left`. Null if it is best left as it is.
const WeightFormat* ChooseWeightFormat(const TensorType& left,
                                       const TensorType& right,
                                       const Target& target);

}  // namespace sj

#endif  // SHAPEJIT_OPS_ENGINES_PRODUCT_WEIGHT_FORMAT_H_
