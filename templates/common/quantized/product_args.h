// A GPU's quantised product. Its Config: what codes.h lists, the flag kRounds,
// and Product, Epilogue, Output and Columns as in matmul_args.h. The left
// factor is of the type Product.

#ifndef SHAPEJIT_TEMPLATES_COMMON_QUANTIZED_PRODUCT_ARGS_H_
#define SHAPEJIT_TEMPLATES_COMMON_QUANTIZED_PRODUCT_ARGS_H_

#include "templates/common/matmul_args.h"
#include "templates/common/quantized/codes.h"

namespace sj::kernel {
namespace quantized {

// The columns that a block takes together.
constexpr int kColumnsTogether = 4;

struct ProductArgs {
  SJ_INLINE int64_t spare_bytes() const { return product.spare_bytes(); }

  Tensors weights;
  MatmulArgs product;  // Its right factor is not used.
};
static_assert(sizeof(ProductArgs) <= 4096, "the limit of GPU arguments");

}  // namespace quantized

template <typename C>
inline constexpr int kSpareBytes<quantized::ProductArgs, C> =
    kSpareBytes<MatmulArgs, C>;

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_QUANTIZED_PRODUCT_ARGS_H_
