// Nodes that compute each element from those at the same position.

#include <cmath>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "integrations/onnxruntime/errors.h"
#include "integrations/onnxruntime/rules.h"

namespace shapejit::ort {
namespace {

// For a node that means just what `op` does.
auto SameAs(const char* op) {
  return [op](const Site& site) -> Results {
    std::vector<Operand> inputs;
    inputs.reserve(site.input_count());
    for (size_t i = 0; i < site.input_count(); ++i) {
      inputs.push_back(site.Tensor(i));
    }
    return {site.Map(op, inputs)};
  };
}

// For a node with any number of inputs, which `op` joins two at a time.
auto ChainOf(const char* op) {
  return [op](const Site& site) -> Results {
    Operand result = site.Tensor(0);
    for (size_t i = 1; i < site.input_count(); ++i) {
      result = site.Map(op, {result, site.Tensor(i)});
    }
    return {result};
  };
}

Results DivRule(const Site& site) {
  std::vector<Arg> options;
  if (!IsFloat(site.Input(0).dtype)) {
    options.emplace_back("rounding_mode", "trunc");
  }
  return {site.Map("div", {site.Tensor(0), site.Tensor(1)}, options)};
}

Results ModRule(const Site& site) {
  const Operand divisor = site.Tensor(1);
  const Operand rest = site.Map("fmod", {site.Tensor(0), divisor});
  if (site.node.Int("fmod", 0) != 0) return {rest};
  Need(!IsFloat(rest.dtype), "floats need fmod=1");
  // A remainder whose sign is not the divisor's moves by one divisor.
  const Operand signs_differ =
      site.Map("ne", {site.Call("lt", {*rest.value, 0}),
                      site.Call("lt", {*divisor.value, 0})});
  return {site.Map("where", {site.Map("logical_and", {signs_differ, rest}),
                             site.Map("add", {rest, divisor}), rest})};
}

// The exponent's dtype may differ from the base's, which is the result's.
Results PowRule(const Site& site) {
  const Operand base = site.Tensor(0);
  const Operand exponent = site.Tensor(1);
  if (base.dtype == exponent.dtype) return {site.Map("pow", {base, exponent})};
  Builder& builder = site.builder;
  if (IsFloat(base.dtype) && exponent.constant &&
      exponent.constant->count() == 1 && exponent.rank() <= base.rank()) {
    // Every float dtype holds a small whole number.
    const double number = exponent.constant->Number(0);
    if (std::abs(number) <= 256 && number == std::floor(number)) {
      return {site.Call("pow", {*base.value, number})};
    }
  }
  const DType wide =
      IsFloat(base.dtype) || IsFloat(exponent.dtype) ? kF64 : kI64;
  const Operand power =
      site.Map("pow", {builder.Cast(base, wide), builder.Cast(exponent, wide)});
  return {builder.Cast(power, base.dtype)};
}

Results ErfRule(const Site& site) {
  Need(IsFloat(site.Input(0).dtype), "the input is not a float");
  return SameAs("erf")(site);
}

double LargestFinite(DType dtype) {
  if (dtype == kF64) return std::numeric_limits<double>::max();
  if (dtype == kF16) return 0x1.ffcp15;
  return dtype == kBF16 ? 0x1.fep127 : std::numeric_limits<float>::max();
}

// A bound that is NaN is none, and one that is left out is the last finite
// number. `sign` is -1 for the lower one.
std::optional<Arg> BoundOf(const Site& site, size_t index, double sign) {
  const DType dtype = site.Input(0).dtype;
  if (const auto attribute = site.node.Find<double>(sign < 0 ? "min" : "max"))
    return Arg(*attribute);
  if (!site.Has(index)) {
    if (!IsFloat(dtype)) return {};
    const bool is_f16 = site.builder.graph().IsF16(site.node.outputs[0]);
    return Arg(sign * LargestFinite(is_f16 ? kF16 : dtype));
  }
  const Operand bound = site.builder.Reshape(site.Tensor(index), {});
  if (bound.constant) {
    if (std::isnan(bound.constant->Number(0))) return {};
    return ScalarArg(*bound.constant);
  }
  if (!IsFloat(dtype)) return Arg(*bound.value);
  const Operand is_number = site.Map("eq", {bound, bound});
  const double infinity = sign * std::numeric_limits<double>::infinity();
  return Arg(
      *site.Call("where", {*is_number.value, *bound.value, infinity}).value);
}

Results ClipRule(const Site& site) {
  const Operand x = site.Tensor(0);
  std::vector<Arg> args = {*x.value};
  if (const auto low = BoundOf(site, 1, -1)) args.emplace_back("min", *low);
  if (const auto high = BoundOf(site, 2, 1)) args.emplace_back("max", *high);
  return {args.size() == 1 ? x : site.Call("clamp", args)};
}

Results CastRule(const Site& site) {
  Builder& builder = site.builder;
  DType dtype = site.Has(1) ? builder.Find(site.node.inputs[1]).dtype
                            : DTypeFromOnnx(site.node.Int("to", 0));
  const Operand& x = builder.Find(site.node.inputs[0]);
  if (x.dtype == dtype) return {x};
  if (dtype == kF16 && !builder.IsOnlyMovedOrCast(site.node.outputs[0]))
    dtype = kF32;
  return {builder.Cast(site.Tensor(0), dtype)};
}

// Two scalars give an f32. As those, the library can tell what a mask holds.
Results WhereRule(const Site& site) {
  const auto is_scalar = [&](size_t index) {
    const Operand& x = site.Input(index);
    return x.dtype == kF32 && x.constant && x.constant->count() == 1 &&
           x.rank() <= site.Input(0).rank();
  };
  if (!is_scalar(1) || !is_scalar(2)) return SameAs("where")(site);
  return {site.Call("where",
                    {*site.Tensor(0).value, ScalarArg(*site.Input(1).constant),
                     ScalarArg(*site.Input(2).constant)})};
}

Results IsNanRule(const Site& site) {
  const Operand x = site.Tensor(0);
  return {site.Map("ne", {x, x})};
}

Results IsInfRule(const Site& site) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const bool positive = site.node.Int("detect_positive", 1) != 0;
  const bool negative = site.node.Int("detect_negative", 1) != 0;
  Operand x = site.Tensor(0);
  if (positive && negative) x = site.Map("abs", {x});
  return {site.Call(positive || negative ? "eq" : "lt",
                    {*x.value, positive ? kInfinity : -kInfinity})};
}

Operand Floor(const Site& site, const Operand& x) {
  const Operand nearest = site.Map("round", {x});
  return site.Map("where", {site.Map("gt", {nearest, x}),
                            site.Call("sub", {*nearest.value, 1}), nearest});
}

Results FloorRule(const Site& site) { return {Floor(site, site.Tensor(0))}; }

Results CeilRule(const Site& site) {
  return {site.Map("neg", {Floor(site, site.Map("neg", {site.Tensor(0)}))})};
}

Results ReciprocalRule(const Site& site) {
  return {site.Call("div", {{"input", 1.0}, {"other", *site.Tensor(0).value}})};
}

}  // namespace

std::vector<Rule> ElementwiseRules() {
  return {
      {"Abs", 6, 13, SameAs("abs")},
      {"Add", 7, 14, SameAs("add")},
      {"And", 7, 7, SameAs("logical_and")},
      {"BitwiseAnd", 18, 18, SameAs("bitwise_and")},
      {"Cast", 6, 28, CastRule},
      {"CastLike", 15, 25, CastRule},
      {"Ceil", 6, 13, CeilRule},
      {"Clip", 6, 13, ClipRule},
      {"Cos", 7, 22, SameAs("cos")},
      {"Div", 7, 14, DivRule},
      {"Equal", 7, 19, SameAs("eq")},
      {"Erf", 9, 13, ErfRule},
      {"Exp", 6, 13, SameAs("exp")},
      {"Floor", 6, 13, FloorRule},
      {"Greater", 7, 13, SameAs("gt")},
      {"GreaterOrEqual", 12, 16, SameAs("ge")},
      {"IsInf", 10, 20, IsInfRule},
      {"IsNaN", 9, 20, IsNanRule},
      {"Less", 7, 13, SameAs("lt")},
      {"LessOrEqual", 12, 16, SameAs("le")},
      {"Log", 6, 13, SameAs("log")},
      {"Max", 6, 13, ChainOf("maximum")},
      {"Min", 6, 13, ChainOf("minimum")},
      {"Mod", 10, 28, ModRule},
      {"Mul", 7, 14, SameAs("mul")},
      {"Neg", 6, 13, SameAs("neg")},
      {"Not", 1, 1, SameAs("logical_not")},
      {"Or", 7, 7, SameAs("logical_or")},
      {"Pow", 7, 15, PowRule},
      {"Reciprocal", 6, 13, ReciprocalRule},
      {"Relu", 6, 14, SameAs("relu")},
      {"Round", 11, 22, SameAs("round")},
      {"Sigmoid", 6, 13, SameAs("sigmoid")},
      {"Sin", 7, 22, SameAs("sin")},
      {"Sqrt", 6, 13, SameAs("sqrt")},
      {"Sub", 7, 14, SameAs("sub")},
      {"Sum", 6, 13, ChainOf("add")},
      {"Tanh", 6, 13, SameAs("tanh")},
      {"Where", 9, 16, WhereRule},
      {"Xor", 7, 7, SameAs("logical_xor")},
  };
}

}  // namespace shapejit::ort
