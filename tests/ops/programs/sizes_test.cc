// Sizes as inputs, as arguments and as scalars.

#include <vector>

#include "tests/ops/programs/running.h"

namespace shapejit::conformance {
namespace {

TEST(Sizes, TakeArithmetic) {
  Program program;
  const Size n = program.SizeInput("n<=100");
  EXPECT_EQ(((n + 2) - n).number(), 2);
  EXPECT_EQ(FloorDiv(n * n * 6, n).ToString(), "6*n");
  EXPECT_EQ((n - 7).Bounds(), std::pair(int64_t{-7}, int64_t{93}));
  EXPECT_EQ(FloorMod(Size(7), -4).number(), -1);
  ExpectError(SJ_ERROR_VALUE, {"divided by 0"}, [&] { FloorDiv(n, 0); });
  ExpectError(SJ_ERROR_VALUE, {"cannot be divided by n"},
              [&] { FloorDiv(5, n); });
  ExpectError(SJ_ERROR_SHAPE, {"overflows"}, [] { Size(INT64_MAX) + 1; });
  ExpectError(SJ_ERROR_VALUE, {"another program's"},
              [&] { n + Program().SizeInput("n"); });

  for (const Size& size :
       {FloorDiv(n - 9, 4), FloorMod(n, -4), Min(n, 3), Max(n, 3)}) {
    program.Output(program.Call("from_size", {size}));
  }
  const int64_t value = 6;
  const std::vector<Tensor> outputs =
      Plan(TestDevice(), program).Run({{&value, {}}});
  const std::vector<Number> expected = {-1, -2, 3, 6};
  for (size_t i = 0; i < outputs.size(); ++i)
    ExpectElements(outputs[i], {kI64, {}, {expected[i]}});
}

TEST(Sizes, PromoteAsScalarsDo) {
  Program program;
  const Value x = program.Input("f16[2]");
  const Value bytes = program.Input("u8[2]");
  const Size n = program.SizeInput("n");
  program.Output(program.Call("div", {x, n}));
  program.Output(program.Call("mul", {x, program.Call("div", {1, n})}));
  program.Output(program.Call("lt", {bytes, n}));
  const Placed halves = OnDevice(Vector(kF16, {35008, -kInf}));
  const Placed small = OnDevice(Vector(kU8, {0, 255}));
  // No f16 or u8 holds it.
  const int64_t value = 70016;
  const std::vector<Tensor> outputs =
      Plan(TestDevice(), program)
          .Run({halves.view(), small.view(), {&value, {}}});
  ExpectElements(outputs[0], Vector(kF16, {0.5, -kInf}));
  ExpectElements(outputs[1], Vector(kF16, {0.5, -kInf}));
  ExpectElements(outputs[2], Vector(kBool, {1, 1}));

  program.Output(program.Call("add", {bytes, n}));
  ExpectError(SJ_ERROR_SHAPE, {"add: other (70016) must fit in u8"}, [&] {
    Plan(TestDevice(), program)
        .Run({halves.view(), small.view(), {&value, {}}});
  });
}

TEST(Sizes, GoWhereOperatorsTakeThem) {
  Program program;
  const Value ids = program.Input("i64[-1]");
  const Size count = program.ShapeOf(ids)[0];
  const Value image =
      program.Call("reshape", {ids, std::vector<Size>{1, 1, count}});
  program.Output(program.Call("one_hot", {ids, count + 1}));
  program.Output(program.Call("bincount", {ids, {"length", count * 2}}));
  program.Output(
      program.Call("upsample_nearest", {image, {"size", count * 2}}));
  const Placed input = OnDevice(Vector(kI64, {2, 0}));
  const std::vector<Tensor> outputs =
      Plan(TestDevice(), program).Run({input.view()});
  ExpectElements(outputs[0], {kI64, {2, 3}, {0, 0, 1, 1, 0, 0}});
  ExpectElements(outputs[1], Vector(kI64, {1, 0, 1, 0}));
  ExpectElements(outputs[2], {kI64, {1, 1, 4}, {2, 2, 0, 0}});
}

TEST(Sizes, ThatDependOnDataAreValuesToo) {
  Program program;
  const Value counts = program.Call("bincount", {program.Input("i64[n]")});
  program.Output(program.Call("mul", {counts, program.ShapeOf(counts)[0]}));
  const Placed input = OnDevice(Vector(kI64, {2, 0, 2}));
  ExpectElements(Plan(TestDevice(), program).Run({input.view()})[0],
                 Vector(kI64, {3, 0, 6}));
}

TEST(Sizes, AreCheckedAsInputs) {
  Program program;
  const Size past = program.SizeInput("past<=8");
  const Value x = program.Input("f32[past+1]");
  program.SizeInput("past");
  program.Require(past, SJ_LESS + SJ_GREATER, 1, "past must not be 1");
  program.Output(program.Call("neg", {x}));
  const Plan plan(TestDevice(), program);
  const Placed input = OnDevice(Vector(kF32, {1, 2}));
  const auto expect = [&](int64_t first, int64_t again,
                          const std::string& words) {
    ExpectError(SJ_ERROR_SHAPE, {words},
                [&] { plan.Run({{&first, {}}, input.view(), {&again, {}}}); });
  };
  expect(9, 9, "input 0 (past) is 9 but must be past<=8");
  expect(-1, -1, "input 0 (past) is -1 but must be 0 or more");
  expect(2, 2, "is f32[2] but must be f32[past+1], here f32[3]");
  expect(1, 2, "input 2 (past) is 2 but must be 1");
  expect(1, 1, "past must not be 1");
  const float wrong = 1;
  ExpectError(SJ_ERROR_TYPE, {"input 0 (past) is a size"},
              [&] { plan.Run({{&wrong, {}}, input.view(), {&wrong, {}}}); });
}

TEST(Sizes, NeedOnlyFitInTheResultOfClamp) {
  Program program;
  const Value bytes = program.Input("u8[2]");
  const Value most = program.Input("i32[2]");
  program.Output(program.Call("clamp", {bytes, program.SizeInput("n"), most}));
  const Placed input = OnDevice(Vector(kU8, {0, 255}));
  const Placed limits = OnDevice(Vector(kI32, {1000, 7}));
  const int64_t least = 300;
  ExpectElements(Plan(TestDevice(), program)
                     .Run({input.view(), limits.view(), {&least, {}}})[0],
                 Vector(kI32, {300, 7}));
}

TEST(Sizes, DoNotWidenALoss) {
  Program program;
  const Value x = program.Input("f16[n]");
  const Value var = program.Call("div", {program.ShapeOf(x)[0], 2});
  const Value zeros = program.Call("sub", {x, x});
  program.Output(program.Call("gaussian_nll_loss", {x, zeros, var}));
  const Placed input = OnDevice(Vector(kF16, {1, 3}));
  ExpectElements(Plan(TestDevice(), program).Run({input.view()})[0],
                 {kF16, {}, {2.5}});
}

}  // namespace
}  // namespace shapejit::conformance
