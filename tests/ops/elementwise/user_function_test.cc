// The operator `elementwise`.

#include <string>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "tests/ops/harness/expect.h"

namespace shapejit::conformance {
namespace {

Invocation UserCall(const std::vector<Array>& tensors,
                    const std::string& source) {
  return {"elementwise", {{"tensors", tensors}, {"source", source}}};
}

TEST(UserFunction, BroadcastsAndPromotesFourInputs) {
  const Invocation call =
      UserCall({Array(kU8, {2, 1}, {1, 2}), Vector(kF16, {1000, 2000, 3000}),
                Array(kI32, {}, {100}), Vector(kBool, {1, 0, 1})},
               // The product overflows f16, but not T.
               "d ? a * b * c / T(1000)\n  : -a");
  ExpectEager({call, Array(kF16, {2, 3}, {100, -1, 300, 200, -2, 600})});
}

TEST(UserFunction, ConvertsItsValueAsCastDoes) {
  Invocation call = UserCall({Vector(kI32, {3, -3, 1000})}, "a * 0.5");
  call.arguments.emplace_back("dtype", std::string("i8"));
  ExpectEager({call, Vector(kI8, {1, -1, 127})}, {Layout::kContiguous});
}

TEST(UserFunction, HasItsFunctionsForAnyMixtureOfNumbers) {
  const std::string source =
      "abs(-a) + erf(a) + exp(b) + floor(-a) + fma(a, 2, b) + isnan(a) + "
      "log(b) + max(a, 3) + "
      "min(a, 0.25) + pow(b, 5) + pow(a, b) + sqrt(a) + tanh(a) + abs(-4)";
  ExpectEager({UserCall({Vector(kF32, {0.5}), Vector(kF32, {2})}, source),
               Vector(kF32, {0.5 + 0.5204999 + 7.3890561 - 1 + 3 + 0.6931472 +
                             3 + 0.25 + 32 + 0.25 + 0.7071068 + 0.4621172 + 4}),
               {.absolute = 2e-5}},
              {Layout::kContiguous});
}

// Two sources in a row, and the first one again.
Plan PrepareUserChain(const std::string& first, const std::string& second) {
  Program program;
  Value x = program.Input("f32[n]");
  for (const std::string& source : {first, second, first}) {
    x = program.Call("elementwise", {Arg::List({x}), source});
  }
  program.Output(x);
  return {TestDevice(), program};
}

TEST(UserFunction, JoinsOthersInAProgram) {
  const Plan plan = PrepareUserChain("a + 1", "a * a");
  ExpectRun(plan,
            {UserCall({Vector(kF32, {1, 2})}, ""), Vector(kF32, {5, 10})});
}

TEST(UserFunction, ReportsAMistakeWhereItIs) {
  for (const auto& [source, word] :
       {std::pair{"a +\n  cosh2(a)", "cosh2"}, {"a +\n  b", "b"}}) {
    EXPECT_THAT(
        [&] { PrepareUserChain("a + 1", source); },
        testing::ThrowsMessage<Error>(testing::AllOf(
            testing::ContainsRegex(
                std::string("source(:2:3|\\(2\\)): error[^\n]*") + word),
            testing::Not(testing::HasSubstr("instantiation")))));
  }
  ExpectRefused(
      UserCall({Array(kF32, {2})}, "&a"), SJ_ERROR_COMPILE,
      {"elementwise", "Function='&a'", "must give a bool, an integer"});
}

TEST(UserFunction, RefusesWhatIsNotOneExpression) {
  const std::vector<std::pair<std::string, std::string>> mistakes = {
      {" \n", "is empty"},
      {"exp(a", "'(' at byte 4 is not closed"},
      {"a) + (a", "')' at byte 2 closes nothing"},
      {"(a]", "']' at byte 3 closes nothing"},
      {"return a;", "';' at byte 9"},
      {"a, a", "',' at byte 2"},
      {"a // twice", "a comment"},
      {"a\n#if 0", "'#' at byte 3"},
      {"a \xc3\x97 a", "at byte 3"},
      {"a" + std::string(4096, ' '), "the limit is 4096"}};
  const Array x(kF32, {2});
  for (const auto& [source, words] : mistakes) {
    ExpectRefused(UserCall({x}, source), SJ_ERROR_VALUE,
                  {"elementwise", words});
  }
  ExpectRefused(UserCall({x, x, x, x, x}, "a"), SJ_ERROR_VALUE, {"5 tensors"});
  ExpectRefused(UserCall({x, Array(kF32, {3})}, "a"), SJ_ERROR_SHAPE,
                {"tensors[0] dim 0 (2)", "tensors[1] dim 0 (3)"});
}

}  // namespace
}  // namespace shapejit::conformance
