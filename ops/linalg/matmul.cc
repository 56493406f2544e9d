#include <vector>

#include "ops/core/inference.h"
#include "ops/core/op.h"
#include "ops/engines/product/matrix_product.h"

namespace sj {
namespace {

absl::Status Infer(const Call& call, Inference& inference) {
  const TensorType& left = call.Tensor("input").type;
  const TensorType& right = call.Tensor("other").type;
  SJ_ASSIGN_OR_RETURN(const Shape shape,
                      InferProductShape(left, right, inference));
  return inference.AddOutput({Promote(left.dtype, right.dtype), shape});
}

absl::StatusOr<Launcher> Lower(const Call& call, Lowering& lowering) {
  return LowerProduct(
      MatrixProduct::Of(lowering, call.Tensor("input"), call.Tensor("other")),
      lowering);
}

std::vector<Op> Define() {
  using Kind = Param::Kind;
  return {{
      .name = "matmul",
      .summary = "The matrix product input @ other, for each of a batch. f16 "
                 "and bf16 are summed in f32 and rounded once. Integers wrap.",
      .params = {{.name = "input",
                  .kind = Kind::kTensor,
                  .dtypes = kNumberDTypes,
                  .doc = "Has the shape [...,M,K], or [K] for one row."},
                 {.name = "other",
                  .kind = Kind::kTensor,
                  .dtypes = kNumberDTypes,
                  .doc = "Has the shape [...,K,N], or [K] for one column."}},
      .result = "The shape [...,M,N], where the leading dims broadcast and a "
                "1-D tensor's M or N is left out, and the dtype that the "
                "tensors promote to.",
      .example = {{"f32:[[1,2],[3,4]]", "f32:[10,1]"}, "f32:[12,34]"},
      .infer = Infer,
      .lower = Lower,
      .takes_epilogue = true,
      .operations = CountProductOperations,
  }};
}

const OpRegistration kRegistration(Define);

}  // namespace
}  // namespace sj
