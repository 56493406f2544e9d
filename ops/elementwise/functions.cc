// Roots, exponentials, sines and activations. Their bounds in ulps are for f32
// and f64; narrower floats are computed in f32, and rounded.

#include <string>
#include <vector>

#include "ops/elementwise/table.h"

namespace sj {
namespace {

using Rule = ElementwiseRow::Rule;

constexpr const char* kHeader = "common/transcendental.h";
constexpr const char* kArithmetic = "common/arithmetic.h";
constexpr const char* kSine = "common/sine.h";

absl::StatusOr<Element> ChooseGelu(const ElementwiseRow& row,
                                   const Call& call) {
  SJ_ASSIGN_OR_RETURN(Element element, row.ElementOf(call));
  if (call.Choice("approximate") == "tanh")
    element.function.name = "GeluByTanh";
  return element;
}

Param Approximate() {
  return {.name = "approximate",
          .kind = Param::Kind::kChoice,
          .choices = {"none", "tanh"},
          .fallback = std::string("none"),
          .keyword_only = true,
          .doc =
              "With tanh, erf(...) gives way to tanh(sqrt(2/pi) * (input + "
              "0.044715 * input^3))."};
}

std::vector<Op> Define() {
  return MakeOps({
      {.name = "cos",
       .summary = "The cosine of any angle in radians, within 3 ulps.",
       .inputs = {"input"},
       .rule = Rule::kFloat,
       .function = {kSine, "Cosine", /*cost=*/2, /*has_try=*/true},
       .example = {{"f32:[0,3.1415927]"}, "f32:[1,-1]"}},
      {.name = "erf",
       .summary = "The error function, within 5 ulps.",
       .inputs = {"input"},
       .rule = Rule::kFloat,
       .function = {kHeader, "ErrorFunction", /*cost=*/2},
       .example = {{"f32:[0,10]"}, "f32:[0,1]"}},
      {.name = "exp",
       .summary = "e to the power input, within 1.5 ulps.",
       .inputs = {"input"},
       .rule = Rule::kFloat,
       .function = {kHeader, "Exponential", /*cost=*/2},
       .example = {{"f32:[0,1]"}, "f32:[1,2.7182817]"}},
      {.name = "gelu",
       .summary = "input * (1 + erf(input / sqrt(2))) / 2, within 2 ulps of "
                  "input. For -inf it is NaN.",
       .inputs = {"input"},
       .attributes = {Approximate()},
       .rule = Rule::kFloat,
       .function = {kHeader, "GeluByErf", /*cost=*/2},
       .choose = ChooseGelu,
       .example = {{"f16:[0,1,10]"}, "f16:[0,0.8413086,10]"}},
      {.name = "log",
       .summary = "The natural logarithm, within 2 ulps.",
       .inputs = {"input"},
       .rule = Rule::kFloat,
       .function = {kHeader, "Logarithm", /*cost=*/2},
       .example = {{"f32:[1,2]"}, "f32:[0,0.6931472]"}},
      {.name = "relu",
       .summary = "input, or 0 where that is less. NaN stays NaN.",
       .inputs = {"input"},
       .dtypes = kNumberDTypes,
       .function = {kArithmetic, "Relu"},
       .example = {{"f32:[-2,3]"}, "f32:[0,3]"}},
      {.name = "round",
       .summary = "The nearest whole number, or of two the even one.",
       .inputs = {"input"},
       .dtypes = kNumberDTypes,
       .function = {kArithmetic, "Nearest"},
       .example = {{"f32:[0.5,1.5,-2.6]"}, "f32:[0,2,-3]"}},
      {.name = "rsqrt",
       .summary = "1 / sqrt(input), within 1.5 ulps.",
       .inputs = {"input"},
       .rule = Rule::kFloat,
       .function = {kArithmetic, "ReciprocalRoot"},
       .example = {{"f32:[4,16]"}, "f32:[0.5,0.25]"}},
      {.name = "sigmoid",
       .summary = "1 / (1 + exp(-input)), within 3 ulps.",
       .inputs = {"input"},
       .rule = Rule::kFloat,
       .function = {kHeader, "Sigmoid", /*cost=*/2},
       .example = {{"f32:[0,100]"}, "f32:[0.5,1]"}},
      {.name = "silu",
       .summary = "input * sigmoid(input), within 4 ulps. For -inf it is NaN.",
       .inputs = {"input"},
       .rule = Rule::kFloat,
       .function = {kHeader, "Silu", /*cost=*/2},
       .example = {{"f32:[0,100]"}, "f32:[0,100]"}},
      {.name = "sin",
       .summary = "The sine of any angle in radians, within 3 ulps.",
       .inputs = {"input"},
       .rule = Rule::kFloat,
       .function = {kSine, "Sine", /*cost=*/2, /*has_try=*/true},
       .example = {{"f32:[0,1.5707964]"}, "f32:[0,1]"}},
      {.name = "sqrt",
       .summary = "The square root, correctly rounded.",
       .inputs = {"input"},
       .rule = Rule::kFloat,
       .function = {kArithmetic, "SquareRoot"},
       .example = {{"i32:[4,9]"}, "f32:[2,3]"}},
      {.name = "tanh",
       .summary = "The hyperbolic tangent, within 3 ulps.",
       .inputs = {"input"},
       .rule = Rule::kFloat,
       .function = {kHeader, "HyperbolicTangent", /*cost=*/2},
       .example = {{"f32:[0,-20]"}, "f32:[0,-1]"}},
  });
}

const OpRegistration kRegistration(Define);

}  // namespace
}  // namespace sj
