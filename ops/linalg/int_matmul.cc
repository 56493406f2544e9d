// The exact product of bytes, and what the pass `select` makes of one with a
// constant matrix.

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ops/core/definition.h"
#include "ops/core/inference.h"
#include "ops/core/op.h"
#include "ops/engines/product/byte_product.h"
#include "ops/engines/product/matrix_product.h"
#include "ops/engines/product/weight_format.h"

namespace sj {
namespace {

constexpr DTypeSet kByteDTypes = {DType::kU8, DType::kI8};

// `columns` is absent if the factor has one zero point for all its elements.
absl::Status CheckZeroPoint(const Call& call, const std::string& factor,
                            DType dtype, const std::optional<Dim>& columns,
                            Inference& inference) {
  const std::string name = factor + "_zero_point";
  const Operand* zero = call.FindTensor(name);
  if (zero == nullptr) return absl::OkStatus();
  if (zero->type.dtype != dtype) {
    return inference.Refuse(kTypeError, name, " must have the dtype of ",
                            factor, ", ", NameOf(dtype));
  }
  if (zero->type.rank() == 0) return absl::OkStatus();
  if (!columns || zero->type.rank() > 1) {
    return inference.Refuse(kShapeError, name, " must have no dims",
                            columns ? ", or one" : "");
  }
  return inference.Require(Eq(zero->type.shape[0], *columns), name, " dim 0 (",
                           zero->type.shape[0], ") must equal the columns of ",
                           factor, " (", *columns, ")");
}

absl::Status InferWith(const Call& call, const TensorType& right,
                       Inference& inference) {
  const TensorType& left = call.Tensor("input").type;
  SJ_ASSIGN_OR_RETURN(Shape shape, InferProductShape(left, right, inference));
  SJ_RETURN_IF_ERROR(CheckZeroPoint(call, "input", left.dtype, {}, inference));
  SJ_RETURN_IF_ERROR(CheckZeroPoint(
      call, "other", right.dtype,
      right.rank() > 1 ? std::optional(right.shape.back()) : std::nullopt,
      inference));
  return inference.AddOutput({DType::kI32, std::move(shape)});
}

absl::Status Infer(const Call& call, Inference& inference) {
  return InferWith(call, call.Tensor("other").type, inference);
}

absl::StatusOr<Argument> WithoutZeroPoint(const Call& call,
                                          const std::string& factor,
                                          Definition& definition) {
  const std::string zero = factor + "_zero_point";
  if (!call.Has(zero) && factor == "other") return call[factor];
  SJ_ASSIGN_OR_RETURN(
      Argument wide,
      definition.Apply("cast", {call[factor], std::string("i32")}));
  if (!call.Has(zero)) return wide;
  // Broadcasting would give the result a width of its own, and not the
  // factor's.
  SJ_ASSIGN_OR_RETURN(
      const Argument zeros,
      definition.Apply(
          "expand",
          {call[zero], SizeArgument(call.Tensor(factor).type.shape)}));
  return definition.Apply("sub", {wide, zeros});
}

absl::StatusOr<Argument> InWideIntegers(const Call& call,
                                        Definition& definition) {
  SJ_ASSIGN_OR_RETURN(const Argument left,
                      WithoutZeroPoint(call, "input", definition));
  SJ_ASSIGN_OR_RETURN(const Argument right,
                      WithoutZeroPoint(call, "other", definition));
  return definition.Apply("matmul", {left, right});
}

Launcher LowerWith(const Call& call, const Operand& right,
                   const WeightFormat* format, Lowering& lowering) {
  MatrixProduct product =
      MatrixProduct::Of(lowering, call.Tensor("input"), right);
  product.format = format;
  ProductZeroPoints zeros;
  if (call.Has("input_zero_point"))
    zeros.left = call.Tensor("input_zero_point");
  if (call.Has("other_zero_point"))
    zeros.right = call.Tensor("other_zero_point");
  return LowerByteProduct(std::move(product), std::move(zeros), lowering);
}

absl::StatusOr<Launcher> Lower(const Call& call, Lowering& lowering) {
  return LowerWith(call, call.Tensor("other"), nullptr, lowering);
}

absl::Status InferPacked(const Call& call, Inference& inference) {
  const PackedFactor right = PackedFactor::Of(call);
  SJ_RETURN_IF_ERROR(right.Check(call, inference));
  return InferWith(call, right.matrix.type, inference);
}

absl::StatusOr<Launcher> LowerPacked(const Call& call, Lowering& lowering) {
  const PackedFactor right = PackedFactor::Of(call);
  return LowerWith(call, right.matrix, right.format, lowering);
}

std::vector<Op> Define() {
  using Kind = Param::Kind;
  const Param input = {.name = "input",
                       .kind = Kind::kTensor,
                       .dtypes = kByteDTypes,
                       .doc = "Has the shape [...,M,K], or [K] for one row."};
  const Param input_zero = {.name = "input_zero_point",
                            .kind = Kind::kTensor,
                            .dtypes = kByteDTypes,
                            .fallback = None(),
                            .doc = "Has input's dtype and no dims. None is 0."};
  const Param other_zero = {
      .name = "other_zero_point",
      .kind = Kind::kTensor,
      .dtypes = kByteDTypes,
      .fallback = None(),
      .doc = "Has other's dtype, and no dims or the shape [N]. None is 0."};
  return {
      {.name = "int_matmul",
       .summary = "The exact matrix product (input - input_zero_point) @ "
                  "(other - other_zero_point), for each of a batch. No step "
                  "saturates, and only a sum that does not fit an i32 wraps.",
       .params = {input,
                  {.name = "other",
                   .kind = Kind::kTensor,
                   .dtypes = kByteDTypes,
                   .doc = "Has the shape [...,K,N], or [K] for one column."},
                  input_zero,
                  other_zero},
       .result = "i32, with the shape that matmul gives.",
       .example = {{"u8:[[255,0],[130,128]]", "i8:[-128,127]", "u8:128"},
                   "i32:[-32512,-256]"},
       .infer = Infer,
       .lower = Lower,
       .define = InWideIntegers,
       .has_kernel = [](const Call&,
                        const Target& target) { return !target.is_gpu(); },
       .takes_epilogue = true,
       .operations = CountProductOperations},
      {.name = "packed_int_matmul",
       .internal = true,
       .summary = "int_matmul on a CPU, given pack(other, format) and how many "
                  "columns `other` has.",
       .params = {input,
                  {.name = "packed",
                   .kind = Kind::kTensor,
                   .dtypes = {DType::kU8}},
                  {.name = "format",
                   .kind = Kind::kChoice,
                   .choices = {std::string(ByteQuadFormat(DType::kU8).name),
                               std::string(ByteQuadFormat(DType::kI8).name)}},
                  {.name = "columns", .kind = Kind::kInt},
                  input_zero,
                  other_zero},
       .infer = InferPacked,
       .lower = LowerPacked,
       .takes_epilogue = true,
       .operations = CountProductOperations}};
}

const OpRegistration kRegistration(Define);

}  // namespace
}  // namespace sj
