// The engine of int_matmul on a CPU. It shares the geometry, the blocks and the
// epilogues of other products. templates/cpu/product/byte_job.h has what it
// asks of its kernels.

#ifndef SHAPEJIT_OPS_ENGINES_PRODUCT_BYTE_PRODUCT_H_
#define SHAPEJIT_OPS_ENGINES_PRODUCT_BYTE_PRODUCT_H_

#include <optional>

#include "ops/core/lowering.h"
#include "ops/engines/product/matrix_product.h"

namespace sj {

// Each has its factor's dtype, and one element. The right one may instead have
// one for each column.
struct ProductZeroPoints {
  std::optional<Operand> left;
  std::optional<Operand> right;
};

// The factors are of i8 or u8. The product's format is null or
// ByteQuadFormat(), and it has no Sum.
Launcher LowerByteProduct(MatrixProduct product, ProductZeroPoints zeros,
                          Lowering& lowering);

}  // namespace sj

#endif  // SHAPEJIT_OPS_ENGINES_PRODUCT_BYTE_PRODUCT_H_
