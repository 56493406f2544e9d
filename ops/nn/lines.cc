// cumsum, argmax and topk, which go along one dim.

#include "ops/engines/lines.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "ops/core/definition.h"
#include "ops/core/inference.h"
#include "ops/core/op.h"

namespace sj {
namespace {

using Kind = Param::Kind;

const TensorType& InputOf(const Call& call) {
  return call.Tensor("input").type;
}

// A 0-d tensor counts as one line of one element.
int LineRank(const Call& call) { return std::max(InputOf(call).rank(), 1); }
int DimOf(const Call& call) {
  return WrapAxis(call.Int("dim"), LineRank(call));
}

absl::Status InferCumsum(const Call& call, Inference& inference) {
  SJ_RETURN_IF_ERROR(inference.Axis("dim", LineRank(call)).status());
  const TensorType& input = InputOf(call);
  return inference.AddOutput(
      {kFloatDTypes.Contains(input.dtype) ? input.dtype : DType::kI64,
       input.shape});
}

absl::StatusOr<Launcher> LowerCumsum(const Call& call, Lowering& lowering) {
  return LowerLines(KernelSpec(lowering.Template("cumsum.h"), {"Cumsum"}),
                    call.Tensor("input"), DimOf(call), lowering);
}

absl::Status InferArgmax(const Call& call, Inference& inference) {
  if (call.Has("dim")) {
    SJ_RETURN_IF_ERROR(inference.Axis("dim", LineRank(call)).status());
  }
  const TensorType& input = InputOf(call);
  Shape shape;
  for (int d = 0; d < input.rank(); ++d) {
    if (call.Has("dim") && d != DimOf(call)) {
      shape.push_back(input.shape[d]);
      continue;
    }
    SJ_RETURN_IF_ERROR(inference.Require(Le(1, input.shape[d]), "input dim ", d,
                                         " is reduced, and must not be empty"));
    if (call.Bool("keepdim")) shape.emplace_back(1);
  }
  return inference.AddOutput({DType::kI64, std::move(shape)});
}

// Without a dim, all the elements are one line.
absl::StatusOr<Argument> DefineArgmax(const Call& call,
                                      Definition& definition) {
  const int rank = call.Bool("keepdim") ? InputOf(call).rank() : 0;
  Shape line(std::max(rank, 1), 1);
  line.back() = InputOf(call).Count();
  SJ_ASSIGN_OR_RETURN(
      const Argument flat,
      definition.Apply("reshape", {call["input"], SizeArgument(line)}));
  return definition.Apply("argmax", {flat, int64_t{-1}, rank > 0});
}

absl::Status InferTopk(const Call& call, Inference& inference) {
  SJ_ASSIGN_OR_RETURN(const int dim, inference.Axis("dim", LineRank(call)));
  Shape shape = InputOf(call).shape;
  const Dim k = call.Size("k");
  if (shape.empty()) {
    SJ_RETURN_IF_ERROR(
        inference.Require(Eq(k, 1), "k (", k, ") must be 1 for a 0-d input"));
  } else {
    SJ_RETURN_IF_ERROR(
        inference.Require(Le(0, k), "k (", k, ") must not be negative"));
    SJ_RETURN_IF_ERROR(inference.Require(Le(k, shape[dim]), "k (", k,
                                         ") must not exceed input dim ", dim,
                                         " (", shape[dim], ")"));
    shape[dim] = Max(k, 0);
  }
  SJ_RETURN_IF_ERROR(inference.AddOutput({InputOf(call).dtype, shape}));
  return inference.AddOutput({DType::kI64, std::move(shape)});
}

Launcher LowerRanking(const Call& call, bool largest, Lowering& lowering) {
  return LowerLines(KernelSpec(lowering.Template("ranking.h"), {"RankLines"})
                        .SetBool("kLargest", largest)
                        .SetBool("kBestOnly", lowering.outputs().size() == 1),
                    call.Tensor("input"), DimOf(call), lowering);
}

std::vector<Op> Define() {
  const Param numbers = {
      .name = "input", .kind = Kind::kTensor, .dtypes = kNumberDTypes};
  return {
      {.name = "argmax",
       .summary = "The index of the largest element along a dim, or of the "
                  "first of several. NaN is larger than any number.",
       .params = {numbers,
                  {.name = "dim",
                   .kind = Kind::kInt,
                   .fallback = None(),
                   .doc = "Without it, the index counts all elements in "
                          "row-major order."},
                  {.name = "keepdim",
                   .kind = Kind::kBool,
                   .fallback = false,
                   .doc = "Keeps the reduced dims, with a size of 1."}},
       .result = "The shape of input, without the reduced dims, of i64.",
       .errors = "A reduced dim of size 0 is a shape error.",
       .example = {{"i32:[[1,9,9],[7,4,2]]", "dim=1"}, "i64:[1,0]"},
       .infer = InferArgmax,
       .lower =
           [](const Call& call, Lowering& lowering) {
             return LowerRanking(call, /*largest=*/true, lowering);
           },
       .define = DefineArgmax,
       .has_kernel = [](const Call& call,
                        const Target&) { return call.Has("dim"); }},
      {.name = "cumsum",
       .summary = "The running sums along a dim. Floats are added in order, in "
                  "f64, and each sum is rounded once.",
       .params = {{.name = "input", .kind = Kind::kTensor},
                  {.name = "dim", .kind = Kind::kInt}},
       .result = "The shape of input. Floats keep their dtype. The rest give "
                 "i64, which wraps.",
       .example = {{"i32:[[1,2,3],[4,5,6]]", "dim=1"},
                   "i64:[[1,3,6],[4,9,15]]"},
       .infer = InferCumsum,
       .lower = LowerCumsum},
      {.name = "topk",
       .summary = "The k largest elements along a dim, the largest first, and "
                  "their indices. Equal ones keep their order, and NaN is "
                  "larger than any number.",
       .params = {numbers,
                  {.name = "k",
                   .kind = Kind::kInt,
                   .is_size = true,
                   .doc = "From 0 to the size of the dim."},
                  {.name = "dim", .kind = Kind::kInt, .fallback = int64_t{-1}},
                  {.name = "largest",
                   .kind = Kind::kBool,
                   .fallback = true,
                   .doc = "If false, it takes the smallest, the smallest "
                          "first."}},
       .result_count = 2,
       .result = "The values, and their indices in i64. Each has the shape of "
                 "input, but k along dim.",
       .example = {{"f32:[1,9,4,9]", "k=3"}, "f32:[9,9,4]\ni64:[1,3,2]"},
       .infer = InferTopk,
       .lower = [](const Call& call, Lowering& lowering) {
         return LowerRanking(call, call.Bool("largest"), lowering);
       }}};
}

const OpRegistration kRegistration(Define);

}  // namespace
}  // namespace sj
