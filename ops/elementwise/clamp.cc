#include <vector>

#include "ops/core/call.h"
#include "ops/core/definition.h"
#include "ops/core/op.h"

namespace sj {
namespace {

// Whether min is a size, which may fit in the result and yet not in the input.
bool MayOutgrowInput(const Call& call) {
  const Operand* min = call.FindTensor("min");
  return min != nullptr && min->type.weak && min->type.dtype == DType::kI64 &&
         KindOf(call.Tensor("input").type.dtype) == DTypeKind::kInteger;
}

absl::StatusOr<Argument> Clamp(const Call& call, Definition& definition) {
  if (!call.Has("min") && !call.Has("max")) {
    return Error(kValueError, "min or max must be given");
  }
  Argument result = call["input"];
  if (call.Has("max") && MayOutgrowInput(call)) {
    // The same numbers, but max promotes the input before min meets it.
    SJ_ASSIGN_OR_RETURN(result,
                        definition.Apply("minimum", {result, call["max"]}));
    SJ_ASSIGN_OR_RETURN(
        const Argument least,
        definition.Apply("minimum", {call["min"], call["max"]}));
    return definition.Apply("maximum", {result, least});
  }
  if (call.Has("min")) {
    SJ_ASSIGN_OR_RETURN(result,
                        definition.Apply("maximum", {result, call["min"]}));
  }
  if (!call.Has("max")) return result;
  return definition.Apply("minimum", {result, call["max"]});
}

std::vector<Op> Define() {
  using Kind = Param::Kind;
  return {{
      .name = "clamp",
      .summary = "minimum(maximum(input, min), max). So NaN in any of them "
                 "gives NaN, and a min above max gives max.",
      .params =
          {{.name = "input", .kind = Kind::kTensor},
           {.name = "min", .kind = Kind::kTensorOrScalar, .fallback = None()},
           {.name = "max", .kind = Kind::kTensorOrScalar, .fallback = None()}},
      .result = "The shape that the inputs broadcast to, and the dtype that "
                "they promote to.",
      .errors = "Giving neither min nor max is a value error. So is a scalar "
                "that does not fit an integer dtype.",
      .example = {{"i32:[-5,2,9]", "min=0", "max=6"}, "i32:[0,2,6]"},
      .result_layout = FollowInputs,
      .define = Clamp,
  }};
}

const OpRegistration kRegistration(Define);

}  // namespace
}  // namespace sj
