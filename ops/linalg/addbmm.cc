#include <vector>

#include "ops/core/inference.h"
#include "ops/core/op.h"
#include "ops/engines/product/matrix_product.h"
#include "shape/broadcast.h"

namespace sj {
namespace {

absl::Status Infer(const Call& call, Inference& inference) {
  const TensorType& input = call.Tensor("input").type;
  const TensorType& left = call.Tensor("batch1").type;
  const TensorType& right = call.Tensor("batch2").type;
  if (left.rank() != 3 || right.rank() != 3) {
    return inference.Refuse(kShapeError, "batch1 and batch2 must have 3 dims");
  }
  if (input.rank() > 2) {
    return inference.Refuse(kShapeError, "input must have at most 2 dims");
  }
  const TensorType result = {
      Promote(input.dtype, Promote(left.dtype, right.dtype)),
      {left.shape[1], right.shape[2]}};
  for (const char* name : {"beta", "alpha"}) {
    SJ_RETURN_IF_ERROR(
        call.TensorOrScalar(name, MatrixProduct::TotalDType(result.dtype))
            .status());
  }
  SJ_RETURN_IF_ERROR(inference.Require(
      Eq(left.shape[0], right.shape[0]), "batch1 dim 0 (", left.shape[0],
      ") must equal batch2 dim 0 (", right.shape[0], ")"));
  SJ_RETURN_IF_ERROR(inference.Require(
      Eq(left.shape[2], right.shape[1]), "batch1 dim 2 (", left.shape[2],
      ") must equal batch2 dim 1 (", right.shape[1], ")"));
  for (int d = 0; d < input.rank(); ++d) {
    const Dim& size = result.shape[d + 2 - input.rank()];
    SJ_RETURN_IF_ERROR(inference.Require(
        ExpandsTo(input.shape[d], size), "input dim ", d, " (", input.shape[d],
        ") must be 1 or the product's (", size, ")"));
  }
  return inference.AddOutput(result);
}

absl::StatusOr<Launcher> Lower(const Call& call, Lowering& lowering) {
  const DType total = MatrixProduct::TotalDType(lowering.output().type.dtype);
  SJ_ASSIGN_OR_RETURN(const Operand alpha, call.TensorOrScalar("alpha", total));
  SJ_ASSIGN_OR_RETURN(const Operand beta, call.TensorOrScalar("beta", total));
  lowering.AllowInPlace(call.Tensor("input"));
  const MatrixProduct::Sum sum = {.addend = call.Tensor("input"),
                                  .alpha = alpha.scalar,
                                  .beta = beta.scalar};
  return LowerProduct(MatrixProduct::Of(lowering, call.Tensor("batch1"),
                                        call.Tensor("batch2"), sum),
                      lowering);
}

std::vector<Op> Define() {
  using Kind = Param::Kind;
  return {{
      .name = "addbmm",
      .summary = "beta * input + alpha * (the sum over b of batch1[b] @ "
                 "batch2[b]), as one contraction. f16 and bf16 are summed in "
                 "f32 and rounded once. Integers wrap.",
      .params = {{.name = "input",
                  .kind = Kind::kTensor,
                  .dtypes = kNumberDTypes,
                  .doc = "Broadcasts to [M,N]."},
                 {.name = "batch1",
                  .kind = Kind::kTensor,
                  .dtypes = kNumberDTypes,
                  .doc = "Has the shape [B,M,K]."},
                 {.name = "batch2",
                  .kind = Kind::kTensor,
                  .dtypes = kNumberDTypes,
                  .doc = "Has the shape [B,K,N]."},
                 {.name = "beta",
                  .kind = Kind::kScalar,
                  .fallback = int64_t{1},
                  .keyword_only = true,
                  .doc = "If 0, input is not read, so its NaNs do not count."},
                 {.name = "alpha",
                  .kind = Kind::kScalar,
                  .fallback = int64_t{1},
                  .keyword_only = true}},
      .result = "The shape [M,N], and the dtype that the tensors promote to.",
      .errors = "For an integer result, a beta or alpha that i32 cannot hold "
                "(for an i64 result, that i64 cannot) is a value error.",
      .example = {{"f32:[10,20]", "f32:[[[1,2]],[[3,4]]]",
                   "f32:[[[1,0],[0,1]],[[1,1],[1,1]]]", "alpha=2"},
                  "f32:[[26,38]]"},
      .infer = Infer,
      .lower = Lower,
      .operations =
          [](const Call& /*call*/, absl::Span<const TensorView> inputs,
             const TensorView& result) {
            const TensorView& batch1 = inputs[inputs.size() - 2];
            return 2.0 * batch1.sizes[0] * batch1.sizes[2] * result.count;
          },
  }};
}

const OpRegistration kRegistration(Define);

}  // namespace
}  // namespace sj
