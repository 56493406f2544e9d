// The functions of floats keep to their bounds on each device. The tests under
// tests/templates try many more arguments.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <string>
#include <vector>

#include "tests/ops/harness/expect.h"

namespace shapejit::conformance {
namespace {

struct Approximation {
  std::string op;
  std::vector<Arg> attributes;
  Number (*exact)(Number);
  double ulps;
  bool ulps_of_input = false;
};

Number Logistic(Number x) { return 1 / (1 + std::exp(-x)); }

Number ExactTanhGelu(Number x) {
  const Number scale = std::sqrt(8 / std::numbers::pi_v<Number>);
  return x * Logistic(scale * (x + 0.044715L * x * x * x));
}

std::vector<Approximation> Approximations() {
  return {
      {"erf", {}, [](Number x) { return std::erf(x); }, 5},
      {"exp", {}, [](Number x) { return std::exp(x); }, 1.5},
      {"gelu",
       {},
       [](Number x) { return x * std::erfc(-x / std::sqrt(2.0L)) / 2; },
       2,
       true},
      {"gelu", {Arg("approximate", "tanh")}, ExactTanhGelu, 2, true},
      {"log", {}, [](Number x) { return std::log(x); }, 2},
      {"pow",
       {Arg("other", -7)},
       [](Number x) { return std::pow(x, -7.0L); },
       1},
      {"rsqrt", {}, [](Number x) { return 1 / std::sqrt(x); }, 1.5},
      {"sigmoid", {}, Logistic, 3},
      {"silu", {}, [](Number x) { return x * Logistic(x); }, 4},
      {"sqrt", {}, [](Number x) { return std::sqrt(x); }, 0.5},
      {"tanh", {}, [](Number x) { return std::tanh(x); }, 3},
      {"sin", {}, [](Number x) { return std::sin(x); }, 3},
      {"cos", {}, [](Number x) { return std::cos(x); }, 3},
      {"round", {}, [](Number x) { return std::rint(x); }, 0},
  };
}

// The last place of a number of this size, in the type that `dtype` is computed
// in.
Number UlpOf(Number size, DType dtype) {
  const int exponent = std::ilogb(size);
  return dtype == kF64 ? std::ldexp(Number{1}, std::max(exponent, -1022) - 52)
                       : std::ldexp(Number{1}, std::max(exponent, -126) - 23);
}

void ExpectWithinBound(const Approximation& function, DType dtype) {
  std::vector<Number> values = EdgeValues(dtype);
  const Array fractions = Random(1).Fractions(dtype, {40});
  for (const Number scale : {0.1, 2.0, 7.0, 110.0, 760.0}) {
    for (int64_t i = 0; i < fractions.size(); ++i)
      values.push_back(scale * fractions[i]);
  }
  const Array input = Vector(dtype, values);
  const Placed x(TestDevice(), input, Layout::kContiguous, kPoisons[0]);
  std::vector<Arg> args = function.attributes;
  args.emplace_back(x.view());
  TestDevice().CallInto(function.op, args, {x.view()});
  const Array result = x.Read().elements;

  for (int64_t i = 0; i < input.size(); ++i) {
    const Number exact = function.exact(input[i]);
    const Number size = function.ulps_of_input ? input[i] : exact;
    const Number slack = std::isfinite(exact) && size != 0
                             ? function.ulps * UlpOf(size, dtype)
                             : 0;
    const Array limits = Vector(dtype, {exact - slack, exact + slack});
    ASSERT_TRUE(std::isnan(exact)
                    ? std::isnan(result[i])
                    : limits[0] <= result[i] && result[i] <= limits[1] &&
                          std::signbit(result[i]) == std::signbit(exact))
        << function.op << " of " << NameOf(dtype) << " " << input[i] << " is "
        << result[i] << ", not " << exact;
  }
}

TEST(Functions, KeepToTheirBounds) {
  int turn = 0;
  for (const Approximation& function : Approximations()) {
    std::vector<DType> dtypes = {kF32, kF64};
    if (++turn % 4 == 0) dtypes.push_back(turn == 4 ? kF16 : kBF16);
    for (const DType dtype : Sweep(dtypes, turn))
      ExpectWithinBound(function, dtype);
  }
}

TEST(Functions, RoundHalvesToEven) {
  ExpectEager(
      {{"round",
        {{"input", Vector(kF32, {0.5, 1.5, -2.5, -0.25, 0x1p23 - 0.5})}}},
       Vector(kF32, {0, 2, -2, -0.0, 0x1p23})});
}

TEST(Functions, GiveF32ForIntegers) {
  ExpectEager({{"sqrt", {{"input", Vector(kI64, {0, 9, -1, 0x1p40})}}},
               Vector(kF32, {0, 3, kNan, 0x1p20})});
}

}  // namespace
}  // namespace shapejit::conformance
