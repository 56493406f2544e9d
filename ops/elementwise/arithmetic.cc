// The arithmetic operators but those that divide.

#include <utility>
#include <vector>

#include "ops/elementwise/table.h"

namespace sj {
namespace {

using Rule = ElementwiseRow::Rule;

constexpr const char* kHeader = "common/arithmetic.h";
constexpr const char* kReductions = "common/reductions.h";

absl::StatusOr<Element> ChoosePower(const ElementwiseRow& row,
                                    const Call& call) {
  SJ_ASSIGN_OR_RETURN(Element element, row.ElementOf(call));
  if (call.FindTensor("other") != nullptr) return element;
  const double exponent = call.Number("other");
  if (exponent < 0 && KindOf(element.result_dtype) != DTypeKind::kFloat) {
    return Error(kValueError,
                 call.Describe().Explain(
                     Message("other (", ToString(call["other"]),
                             ") must not be negative for an integer input")));
  }
  for (const auto& [special, functor] : {std::pair{-2.0, "ReciprocalSquare"},
                                         {-1.0, "Reciprocal"},
                                         {-0.5, "ReciprocalRootAsPower"},
                                         {0.5, "SquareRootAsPower"},
                                         {2.0, "Square"},
                                         {3.0, "Cube"},
                                         {4.0, "SquareOfSquare"}}) {
    if (exponent != special) continue;
    element.function = {kHeader, functor};
    element.inputs.pop_back();
  }
  return element;
}

std::vector<Op> Define() {
  return MakeOps({
      {.name = "abs",
       .summary = "The magnitude of input. The lowest integer stays as it is.",
       .inputs = {"input"},
       .dtypes = kNumberDTypes,
       .function = {kHeader, "Magnitude"},
       .example = {{"i32:[-2,3]"}, "i32:[2,3]"}},
      {.name = "add",
       .summary = "input + other. Integers wrap.",
       .function = {kReductions, "Sum"},
       .example = {{"i32:[1,2]", "0.5"}, "f32:[1.5,2.5]"}},
      {.name = "maximum",
       .summary = "The greater of input and other, or NaN if either is NaN.",
       .rule = Rule::kPromoted,
       .function = {kReductions, "Maximum"},
       .example = {{"i32:[1,3]", "2"}, "i32:[2,3]"}},
      {.name = "minimum",
       .summary = "The lesser of input and other, or NaN if either is NaN.",
       .rule = Rule::kPromoted,
       .function = {kReductions, "Minimum"},
       .example = {{"i32:[1,3]", "2"}, "i32:[1,2]"}},
      {.name = "mul",
       .summary = "input * other. Integers wrap.",
       .function = {kReductions, "Product"},
       .example = {{"i32:[[1],[2]]", "i32:[3,4]"}, "i32:[[3,4],[6,8]]"}},
      {.name = "neg",
       .summary = "-input. Integers wrap.",
       .inputs = {"input"},
       .dtypes = kNumberDTypes,
       .function = {kHeader, "Negate"},
       .example = {{"i32:[-2,3]"}, "i32:[2,-3]"}},
      {.name = "pow",
       .summary =
           "input to the power other, as C's pow gives it, within 1 ulp. A "
           "scalar exponent of -2, -1, -0.5, 0.5, 2, 3 or 4 is done by "
           "multiplying, dividing and sqrt, within 3 ulps. Integers wrap; a "
           "negative exponent gives them the whole part of the reciprocal, and "
           "is a value error if it is a scalar.",
       .dtypes = kNumberDTypes,
       .function = {"common/transcendental.h", "Power", /*cost=*/8},
       .choose = ChoosePower,
       .example = {{"f32:[2,9]", "f32:[3,0.5]"}, "f32:[8,3]"}},
      {.name = "sub",
       .summary = "input - other. Integers wrap.",
       .dtypes = kNumberDTypes,
       .function = {kHeader, "Subtract"},
       .example = {{"1", "f32:[0.25,3]"}, "f32:[0.75,-2]"}},
  });
}

const OpRegistration kRegistration(Define);

}  // namespace
}  // namespace sj
