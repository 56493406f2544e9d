// The arithmetic operators but fmod and integer division, and where and cast.

#include <algorithm>
#include <cmath>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "tests/ops/harness/expect.h"

namespace shapejit::conformance {
namespace {

using Formula = std::function<Number(Number, Number)>;

// The edge values of a dtype, and some others.
Array Assorted(DType dtype, bool as_column) {
  std::vector<Number> values = EdgeValues(dtype);
  const Array more = Random(as_column ? 1 : 2).Anything(dtype, {28});
  for (int64_t i = 0; i < more.size(); ++i) values.push_back(more[i]);
  const int64_t count = std::ssize(values);
  return {dtype, as_column ? Shape{count, 1} : Shape{count}, values};
}

Case AllPairs(const std::string& op, DType dtype, const Formula& formula) {
  const Array input = Assorted(dtype, /*as_column=*/true);
  const Array other = Assorted(dtype, /*as_column=*/false);
  Array result(dtype, {input.size(), other.size()});
  for (int64_t i = 0; i < result.size(); ++i) {
    result.Set(i, formula(input[i / other.size()], other[i % other.size()]));
  }
  return {{op, {{"input", input}, {"other", other}}}, result};
}

// Integers wrap. Floats round to double, which hides no narrower rounding.
template <typename Operator>
Formula InMachineTypes(DType dtype, Operator apply) {
  return [=](Number a, Number b) -> Number {
    if (IsFloat(dtype))
      return apply(static_cast<double>(a), static_cast<double>(b));
    const auto bits = [](Number x) {
      return static_cast<uint64_t>(static_cast<int64_t>(x));
    };
    return static_cast<int64_t>(apply(bits(a), bits(b)));
  };
}

Case Known(const std::string& op, const Operand& input, const Operand& other,
           const Array& result) {
  return {{op, {{"input", input}, {"other", other}}}, result};
}

Case Rounding(const std::string& mode, Case test) {
  test.call.arguments.emplace_back("rounding_mode", mode);
  return test;
}

// The few layouts that a function, unlike the engine round it, can tell apart.
void ExpectValues(const Case& test) {
  ExpectEager(test, {Layout::kContiguous, Layout::kSpaced});
}

TEST(Arithmetic, AddsSubtractsAndMultipliesAllPairs) {
  for (const DType dtype : Sweep({kBool, kI32, kF32}, 0)) {
    ExpectEager(AllPairs("add", dtype, InMachineTypes(dtype, std::plus())));
  }
  for (const DType dtype : Sweep({kU8, kI64, kF16}, 1)) {
    ExpectValues(AllPairs("sub", dtype, InMachineTypes(dtype, std::minus())));
  }
  for (const DType dtype : Sweep({kI16, kBF16, kF64}, 2)) {
    ExpectValues(
        AllPairs("mul", dtype, InMachineTypes(dtype, std::multiplies())));
  }
}

TEST(Arithmetic, WorksInPlace) {
  const Array x = Array(kF32, {3, 301}, {1, 2, 3, 4, 5});
  const Case test = Known("add", x, x, Array(kF32, {3, 301}, {2, 4, 6, 8, 10}));
  ExpectInPlace(test, "input");
  ExpectOverlapRules(test);
}

TEST(Arithmetic, DoesNotRoundAScalarToANarrowFloat) {
  ExpectValues(Known("div", Vector(kF16, {35840}), 71680, Vector(kF16, {0.5})));
}

TEST(Arithmetic, TakesANewScalarWithNoNewKernel) {
  const auto times = [](double factor) {
    ExpectValues(
        Known("mul", Vector(kI32, {4}), factor, Vector(kF32, {4 * factor})));
  };
  times(0.25);
  const int64_t loaded = KernelsLoaded();
  for (const double factor : {0.0, 1.0, 2.0, -7.5}) times(factor);
  EXPECT_EQ(KernelsLoaded(), loaded);
}

TEST(Arithmetic, RefusesWhatItCannotHold) {
  const Array flags(kBool, {2});
  ExpectRefused({"sub", {{"input", flags}, {"other", flags}}}, SJ_ERROR_TYPE,
                {"sub", "bool"});
  ExpectRefused({"neg", {{"input", flags}}}, SJ_ERROR_TYPE, {"neg", "bool"});
  ExpectRefused({"add", {{"input", Array(kU8, {2})}, {"other", -1}}},
                SJ_ERROR_VALUE, {"add", "-1", "u8"});
}

TEST(Arithmetic, ExtremesPropagateNan) {
  for (const DType dtype : Sweep({kF32, kI8, kBF16})) {
    ExpectValues(AllPairs("maximum", dtype, [](Number a, Number b) {
      return std::isunordered(a, b) ? kNan : std::max(a, b);
    }));
  }
  for (const DType dtype : Sweep({kF64, kU8}, 2)) {
    ExpectValues(AllPairs("minimum", dtype, [](Number a, Number b) {
      return std::isunordered(a, b) ? kNan : std::min(a, b);
    }));
  }
}

TEST(Arithmetic, NegatesAndRectifies) {
  const std::vector<std::pair<std::string, std::function<Number(Number)>>> ops =
      {{"neg", std::negate()},
       {"abs", [](Number x) { return std::abs(x); }},
       {"relu", [](Number x) { return x < 0 ? 0 : x; }}};
  int phase = 0;
  for (const auto& [op, formula] : ops) {
    for (const DType dtype : Sweep({kF32, kI32}, phase++)) {
      const Array input = Assorted(dtype, /*as_column=*/false);
      Array result = input;
      for (int64_t i = 0; i < input.size(); ++i)
        result.Set(i, formula(input[i]));
      ExpectValues({{op, {{"input", input}}}, result});
    }
  }
}

TEST(Div, GivesFloats) {
  ExpectValues(AllPairs("div", kF32, [](double a, double b) { return a / b; }));
  ExpectValues(Known("div", Vector(kI64, {7, 1, 0}), Vector(kI64, {2, 0, 0}),
                     Vector(kF32, {3.5, kInf, kNan})));
}

TEST(Div, FloorsTheExactQuotientOfFloats) {
  // 0.1 is a little more than a tenth. The last is too large for a quick fmod.
  const Array input = Vector(kF32, {1, -7, 0, -1, 1, kInf, -1, 0x3p80});
  const Array other = Vector(kF32, {0.1, 2, -1, kInf, kInf, 2, 0, 3});
  ExpectValues(Rounding(
      "floor", Known("div", input, other,
                     Vector(kF32, {9, -4, -0.0, -1, 0, kNan, -kInf, 0x1p80}))));
  ExpectValues(Rounding("trunc", Known("div", input, other,
                                       Vector(kF32, {10, -3, -0.0, -0.0, 0,
                                                     kInf, -kInf, 0x1p80}))));
}

TEST(Pow, TakesIntegers) {
  ExpectValues(
      Known("pow", Vector(kI32, {3, -2, 0, 2, 2, -1, -1, 1, 0, 3}),
            Vector(kI32, {4, 3, 0, 32, -1, -3, -2, -5, -1, 21}),
            Vector(kI32, {81, -8, 1, 0, 0, -1, 1, 1, 0, 10460353203})));
  ExpectRefused({"pow", {{"input", Array(kI32, {2})}, {"other", -1}}},
                SJ_ERROR_VALUE, {"pow", "negative"});
}

TEST(Pow, TakesAnyScalarExponent) {
  const std::vector<Number> bases = {4,  0.25, 1,     0,   -0.0,
                                     -4, kInf, -kInf, kNan};
  const auto expect = [&](DType dtype, double exponent) {
    Array result = Vector(dtype, bases);
    for (int64_t i = 0; i < result.size(); ++i) {
      result.Set(i, std::pow(bases[i], exponent));
    }
    ExpectValues(Known("pow", Vector(dtype, bases), exponent, result));
  };
  for (const double exponent : {0.0, 1.0, 1.5, -5.0}) expect(kF32, exponent);
  // Each of these has a kernel of its own.
  int phase = 0;
  for (const double exponent : {2.0, -2.0, -1.0, 0.5, -0.5, 4.0, 3.0}) {
    for (const DType dtype : Sweep({kF32}, phase++)) expect(dtype, exponent);
  }
}

TEST(Where, BroadcastsAllThreeAndKeepsValues) {
  const Array condition(kBool, {2, 1}, {1, 0});
  const Array input = Vector(kF32, {kNan, -0.0, 1e-45});
  const auto call = [&](const Operand& mask, const Operand& other) {
    return Invocation{
        "where", {{"condition", mask}, {"input", input}, {"other", other}}};
  };
  ExpectEager({call(condition, Array(kI32, {}, {7})),
               Array(kF32, {2, 3}, {kNan, -0.0, 1e-45, 7, 7, 7})});
  ExpectValues(
      {{"where",
        {{"condition", condition}, {"input", 1}, {"other", int64_t{1} << 60}}},
       Array(kI64, {2, 1}, {1, 0x1p60})});
  ExpectRefused(call(Array(kU8, {3}), 0), SJ_ERROR_TYPE, {"condition", "bool"});
  ExpectRefused(call(condition, Array(kF32, {2})), SJ_ERROR_SHAPE,
                {"condition with input dim 1 (3)", "other dim 0 (2)"});
}

Case CastTo(DType dtype, const Array& input, const Array& result) {
  return {{"cast", {{"input", input}, {"dtype", NameOf(dtype)}}}, result};
}

TEST(Cast, RoundsOnceAndWraps) {
  for (const DType dtype : Sweep({kBF16, kI8, kBool})) {
    const Array input = Assorted(kI64, /*as_column=*/true);
    ExpectValues(CastTo(dtype, input, input.Cast(dtype)));
  }
}

TEST(Cast, SaturatesFloats) {
  ExpectValues(CastTo(kI32, Vector(kF32, {-1.9, 2.9, 3e9, -kInf, kNan}),
                      Vector(kI32, {-1, 2, 0x1p31 - 1, -0x1p31, 0})));
}

TEST(Cast, RoundsEvenIfTheOutputHasTheDTypeOfTheInput) {
  const Placed x(TestDevice(), Vector(kF32, {2049, 1e9}), Layout::kContiguous,
                 kPoisons[0]);
  TestDevice().CallInto("cast", {x.view(), "f16"}, {x.view()});
  EXPECT_EQ(Difference(x.Read().elements, Vector(kF32, {2048, kInf})), "");
}

}  // namespace
}  // namespace shapejit::conformance
