// div and fmod of integers.

#include <cmath>
#include <string>
#include <vector>

#include "tests/ops/harness/expect.h"

namespace shapejit::conformance {
namespace {

const std::vector<std::string> kDivisions = {"trunc", "floor", "fmod"};

Invocation CallDivision(const std::string& kind, const Operand& input,
                        const Operand& other) {
  if (kind == "fmod") return {"fmod", {{"input", input}, {"other", other}}};
  return {"div", {{"input", input}, {"other", other}, {"rounding_mode", kind}}};
}

Case Division(const std::string& kind, const Array& input,
              const Operand& other) {
  const Array divisors = AsArray(other, input.dtype());
  const Shape shape = BroadcastShape(input.shape(), divisors.shape());
  const Array a = input.Expand(shape);
  const Array b = divisors.Expand(shape);
  Array result(input.dtype(), shape);
  for (int64_t i = 0; i < result.size(); ++i) {
    const Number rest = std::fmod(a[i], b[i]);
    Number whole = (a[i] - rest) / b[i];
    if (kind == "floor" && rest / b[i] < 0) --whole;
    result.Set(i, kind == "fmod" ? rest : whole == 0x1p63 ? -whole : whole);
  }
  return {CallDivision(kind, input, other), result};
}

// The edge values of a dtype, and some others.
std::vector<Number> Dividends(DType dtype) {
  std::vector<Number> values = EdgeValues(dtype);
  const Array more = Random(1).Anything(dtype, {60});
  for (int64_t i = 0; i < more.size(); ++i) values.push_back(more[i]);
  return values;
}

std::vector<Number> Divisors(DType dtype) {
  std::vector<Number> values = Dividends(dtype);
  std::erase(values, 0);
  return values;
}

TEST(IntegerDivision, TakesAllPairs) {
  int phase = 0;
  for (const std::string& kind : kDivisions) {
    for (const DType dtype : Sweep({kI32, kI64, kU8, kI16}, phase++)) {
      const std::vector<Number> dividends = Dividends(dtype);
      ExpectEager(Division(kind, {dtype, {std::ssize(dividends), 1}, dividends},
                           Vector(dtype, Divisors(dtype))),
                  {Layout::kContiguous, Layout::kSpaced});
    }
  }
}

TEST(IntegerDivision, TakesEveryScalarWithOneKernel) {
  int phase = 0;
  for (const std::string& kind : kDivisions) {
    for (const DType dtype : Sweep({kI64, kI32, kI8, kU8}, phase++)) {
      const Array input = Vector(dtype, Dividends(dtype));
      ExpectEager(Division(kind, input, 7), {Layout::kContiguous});
      const int64_t loaded = KernelsLoaded();
      for (const Number divisor : Divisors(dtype)) {
        ExpectEager(Division(kind, input, static_cast<int64_t>(divisor)),
                    {Layout::kContiguous});
      }
      EXPECT_EQ(KernelsLoaded(), loaded);
    }
  }
}

TEST(IntegerDivision, RefusesZeroAndWritesNothing) {
  const Array input(kI32, {3, 700}, {5, -6, 7});
  Array divisors(kI32, {3, 700}, {2});
  divisors.Set(2'099, 0);
  for (const std::string& kind : kDivisions) {
    const std::vector<std::string> words = {kind == "fmod" ? "fmod:" : "div:",
                                            "division by zero"};
    for (const Operand& other : {Operand(divisors), Operand(int64_t{0}),
                                 Operand(Array(kI32, {3, 1}, {1, 0, 1}))}) {
      const Invocation call = CallDivision(kind, input, other);
      ExpectRefused(call, SJ_ERROR_VALUE, words);
      ExpectRefusedInPlace(call, "input", SJ_ERROR_VALUE, words);
    }
  }
  ExpectRefused(CallDivision("fmod", 7, Array(kBool, {2}, {1, 0})),
                SJ_ERROR_VALUE, {"division by zero"});
}

TEST(IntegerDivision, TakesZeroIfThereIsNothingToDivide) {
  const Array empty(kI32, {0});
  ExpectEager({CallDivision("fmod", empty, 0), empty});
  ExpectEager({CallDivision("fmod", empty, Array(kI32, {1})), empty});
}

// The divisor is computed, and the quotient has neighbours that it could join.
TEST(IntegerDivision, RefusesZeroWithinAPlan) {
  for (const std::string last : {"neg", "sum"}) {
    Program program;
    const Value x = program.Input("i64[n]");
    const Value dividend = program.Call("mul", {x, 10});
    const Value rest =
        program.Call("fmod", {dividend, program.Call("sub", {x, 1})});
    program.Output(program.Call(last, {program.Call("add", {rest, 1})}));
    const Plan plan(TestDevice(), program);
    const auto run = [&](Number middle) {
      const Placed input(TestDevice(), Vector(kI64, {4, middle, 7}),
                         Layout::kContiguous, kPoisons[0]);
      return TestDevice().Read<int64_t>(plan.Run({input.view()})[0]);
    };
    EXPECT_EQ(run(5), (last == "neg" ? Shape{-2, -3, -5} : Shape{10}));
    ExpectError(SJ_ERROR_VALUE, {"fmod:", "division by zero"}, [&] { run(1); });
  }
}

TEST(IntegerDivision, RefusesAScalarZeroWithinAChain) {
  Program program;
  const Value x = program.Call("neg", {program.Input("i32[n]")});
  program.Output(program.Call(
      "sum", {program.Call("div", {x, 0, {"rounding_mode", "floor"}})}));
  const Plan plan(TestDevice(), program);
  const Placed input(TestDevice(), Array(kI32, {2}), Layout::kContiguous,
                     kPoisons[0]);
  ExpectError(SJ_ERROR_VALUE, {"div:", "division by zero"},
              [&] { plan.Run({input.view()}); });
}

}  // namespace
}  // namespace shapejit::conformance
