// softmax, layer_norm and rms_norm.

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "ops/core/inference.h"
#include "ops/core/op.h"
#include "ops/engines/rows/rows.h"

namespace sj {
namespace {

using Kind = Param::Kind;

absl::Status InferSoftmax(const Call& call, Inference& inference) {
  const TensorType& input = call.Tensor("input").type;
  SJ_RETURN_IF_ERROR(inference.Axis("dim", std::max(input.rank(), 1)).status());
  return inference.AddOutput(input);
}

Launcher LowerSoftmax(const Call& call, Lowering& lowering) {
  const Operand& input = call.Tensor("input");
  DimSet dims;
  if (const int rank = input.type.rank(); rank > 0) {
    dims.set(WrapAxis(call.Int("dim"), rank));
  }
  return LowerNormalization({.method = "RowSoftmax",
                             .input = input,
                             .dims = dims,
                             .total_dtype = WideFloat(input.type.dtype),
                             .cost = 8},
                            lowering);
}

// A weight or a bias, and the value that stands for one that is not given.
struct Affine {
  std::string name;
  double neutral;
};

absl::Status InferNorm(absl::Span<const Affine> affine, const Call& call,
                       Inference& inference) {
  const TensorType& input = call.Tensor("input").type;
  if (input.rank() == 0) {
    return inference.Refuse(kShapeError, "input must not be 0-d");
  }
  SJ_ASSIGN_OR_RETURN(const int dim, inference.Axis("dim", input.rank()));
  for (const auto& [name, neutral] : affine) {
    const Operand* given = call.FindTensor(name);
    if (given == nullptr) continue;
    const Shape& shape = given->type.shape;
    if (given->type.rank() != input.rank() - dim) {
      return inference.Refuse(kShapeError, name,
                              " must have the dims of input from dim ", dim,
                              " on");
    }
    for (int d = dim; d < input.rank(); ++d) {
      SJ_RETURN_IF_ERROR(inference.Require(
          Eq(shape[d - dim], input.shape[d]), name, " dim ", d - dim, " (",
          shape[d - dim], ") must equal input dim ", d, " (", input.shape[d],
          ")"));
    }
  }
  return inference.AddOutput(input);
}

absl::StatusOr<Launcher> LowerNorm(const std::string& method,
                                   absl::Span<const Affine> affine,
                                   const Call& call, Lowering& lowering) {
  const Operand& input = call.Tensor("input");
  const DType dtype = input.type.dtype;
  RowProblem problem = {.method = method,
                        .input = input,
                        .total_dtype = WideFloat(dtype),
                        .cost = 4,
                        .epsilon = call.Number("eps")};
  const int rank = input.type.rank();
  for (int d = WrapAxis(call.Int("dim"), rank); d < rank; ++d) {
    problem.dims.set(d);
  }
  for (const auto& [name, neutral] : affine) {
    SJ_ASSIGN_OR_RETURN(const uint64_t scalar, EncodeScalar(neutral, dtype));
    const Operand* given = call.FindTensor(name);
    problem.parameters.push_back(
        given != nullptr ? *given
                         : Operand{.type = {.dtype = dtype}, .scalar = scalar});
  }
  return LowerNormalization(std::move(problem), lowering);
}

Param InputParam() {
  return {.name = "input", .kind = Kind::kTensor, .dtypes = kFloatDTypes};
}

// Adds what layer_norm and rms_norm have in common to `op`.
Op CompleteNorm(const std::string& method, const std::vector<Affine>& affine,
                double epsilon, Op op) {
  op.params = {InputParam()};
  for (const Affine& each : affine) {
    op.params.push_back({.name = each.name,
                         .kind = Kind::kTensor,
                         .dtypes = kFloatDTypes,
                         .fallback = None(),
                         .doc = "Has the dims of input from dim on."});
  }
  op.params.push_back(
      {.name = "eps", .kind = Kind::kScalar, .fallback = epsilon});
  op.params.push_back({.name = "dim",
                       .kind = Kind::kInt,
                       .fallback = int64_t{-1},
                       .keyword_only = true,
                       .doc = "A row is made of this dim and all later ones."});
  op.result = "The shape and dtype of input.";
  op.errors = "A 0-d input is a shape error.";
  op.infer = [=](const Call& call, Inference& inference) {
    return InferNorm(affine, call, inference);
  };
  op.lower = [=](const Call& call, Lowering& lowering) {
    return LowerNorm(method, affine, call, lowering);
  };
  op.takes_prologue = op.takes_epilogue = true;
  return op;
}

std::vector<Op> Define() {
  return {
      {.name = "softmax",
       .summary = "exp(input), divided by its sum along dim. A row that has "
                  "NaN or +inf, or nothing but -inf, gives NaN throughout.",
       .params = {InputParam(),
                  {.name = "dim", .kind = Kind::kInt, .fallback = int64_t{-1}}},
       .result = "The shape and dtype of input. A result below the least "
                 "normal f32, or for f64 the least normal f64, may be 0.",
       .example = {{"f32:[[3,3],[0,-1000]]"}, "f32:[[0.5,0.5],[1,0]]"},
       .infer = InferSoftmax,
       .lower = LowerSoftmax,
       .takes_prologue = true,
       .takes_epilogue = true},
      CompleteNorm(
          "RowLayerNorm", {{"weight", 1}, {"bias", 0}}, 1e-5,
          {.name = "layer_norm",
           .summary = "(input - mean) / sqrt(variance + eps) * weight + bias, "
                      "with the mean and the biased variance of each row.",
           .example = {{"f32:[[1,3],[9,1]]", "f32:[2,2]", "f32:[0,10]",
                        "eps=0"},
                       "f32:[[-2,12],[2,8]]"}}),
      CompleteNorm(
          "RowRmsNorm", {{"weight", 1}}, 1e-6,
          {.name = "rms_norm",
           .summary = "input / sqrt(mean(input * input) + eps) * weight, with "
                      "the mean of each row.",
           .example = {{"f32:[[4,0,0,0],[1,-1,1,1]]", "eps=0"},
                       "f32:[[2,0,0,0],[1,-1,1,1]]"}})};
}

const OpRegistration kRegistration(Define);

}  // namespace
}  // namespace sj
