#include <string>
#include <utility>
#include <vector>

#include "ops/core/call.h"
#include "ops/core/definition.h"
#include "ops/core/inference.h"
#include "ops/core/op.h"

namespace sj {
namespace {

absl::Status Infer(const Call& call, Inference& inference) {
  TensorType result = call.Tensor("input").type;
  const TensorType& positions = call.Tensor("positions").type;
  if (result.rank() == 0 || positions.rank() != 1) {
    return inference.Refuse(kShapeError,
                            "input must have a dim, and positions just one");
  }
  SJ_ASSIGN_OR_RETURN(const int dim, inference.Axis("dim", result.rank()));
  SJ_RETURN_IF_ERROR(inference.Require(
      Le(1, result.shape[dim]) | Eq(positions.shape[0], 0), "input dim ", dim,
      " (", result.shape[dim], ") must not be empty"));
  result.shape[dim] = positions.shape[0];
  return inference.AddOutput(std::move(result));
}

absl::StatusOr<Argument> BetweenNeighbours(const Call& call,
                                           Definition& definition) {
  const TensorType& input = call.Tensor("input").type;
  const int64_t dim = WrapAxis(call.Int("dim"), input.rank());
  SJ_ASSIGN_OR_RETURN(
      const Argument last,
      definition.Apply("from_size", {SizeArgument(input.shape[dim] - 1)}));
  SJ_ASSIGN_OR_RETURN(
      const Argument places,
      definition.Apply("clamp", {call["positions"], int64_t{0}, last}));
  SJ_ASSIGN_OR_RETURN(const Argument whole,
                      definition.Apply("cast", {places, std::string("i64")}));
  // A large last position may have been rounded up.
  SJ_ASSIGN_OR_RETURN(const Argument low,
                      definition.Apply("minimum", {whole, last}));
  SJ_ASSIGN_OR_RETURN(const Argument past,
                      definition.Apply("sub", {places, low}));
  // A position on an element takes two halves of that. A neighbour with a share
  // of 0 would make NaN of an infinity.
  SJ_ASSIGN_OR_RETURN(const Argument is_between,
                      definition.Apply("ne", {past, int64_t{0}}));
  SJ_ASSIGN_OR_RETURN(const Argument share,
                      definition.Apply("where", {is_between, past, 0.5}));
  SJ_ASSIGN_OR_RETURN(const Argument next,
                      definition.Apply("add", {low, is_between}));
  SJ_ASSIGN_OR_RETURN(const Argument high,
                      definition.Apply("minimum", {next, last}));

  Shape along(input.rank() - dim, 1);
  along.front() = call.Tensor("positions").type.shape[0];
  SJ_ASSIGN_OR_RETURN(
      const Argument high_share,
      definition.Apply("reshape", {share, SizeArgument(along)}));
  SJ_ASSIGN_OR_RETURN(const Argument low_share,
                      definition.Apply("sub", {int64_t{1}, high_share}));
  std::vector<Argument> terms;
  for (const auto& [indices, weight] :
       {std::pair(low, low_share), std::pair(high, high_share)}) {
    SJ_ASSIGN_OR_RETURN(
        const Argument slices,
        definition.Apply("gather", {call["input"], indices, dim}));
    SJ_ASSIGN_OR_RETURN(terms.emplace_back(),
                        definition.Apply("mul", {slices, weight}));
  }
  SJ_ASSIGN_OR_RETURN(const Argument sum,
                      definition.Apply("add", std::move(terms)));
  return definition.Apply("cast", {sum, std::string(NameOf(input.dtype))});
}

std::vector<Op> Define() {
  using Kind = Param::Kind;
  return {{
      .name = "resample",
      .summary = "Reads one dim at positions that may lie between its "
                 "elements, by linear interpolation. Any linear resizing is "
                 "this, once for each dim.",
      .params =
          {{.name = "input", .kind = Kind::kTensor, .dtypes = kFloatDTypes},
           {.name = "positions",
            .kind = Kind::kTensor,
            .dtypes = {DType::kF32, DType::kF64},
            .doc = "Has one dim. Those outside the input stand for its ends."},
           {.name = "dim", .kind = Kind::kInt, .fallback = int64_t{-1}}},
      .result =
          "The dtype and shape of input, with the size of positions at dim. It "
          "is computed in the dtype that the two promote to, and then rounded.",
      .errors = "It is a shape error to read an empty dim.",
      .example = {{"f32:[10,20,40]", "f32:[0.5,1.25,7]"}, "f32:[15,25,40]"},
      .infer = Infer,
      .define = BetweenNeighbours,
  }};
}

const OpRegistration kRegistration(Define);

}  // namespace
}  // namespace sj
