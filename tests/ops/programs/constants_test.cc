#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "tests/ops/programs/running.h"

namespace shapejit::conformance {
namespace {

TEST(Constants, AreComputedOnceAndServeLaterPlans) {
  Random random(4);
  Array weights = random.Integers(kBF16, {40, 48}, -3, 3);
  const Array x = random.Integers(kF32, {3, 48}, -3, 3);
  Array expected(kF32, {3, 40});
  for (int64_t i = 0; i < expected.size(); ++i) {
    Number sum = 0;
    for (int64_t k = 0; k < 48; ++k)
      sum += (x[i / 40 * 48 + k] * 2 + 1) * weights[i % 40 * 48 + k];
    expected.Set(i, sum + 0.0L);
  }
  Program program;
  const Value input = program.Input("f32[n,48]");
  const Value wide = program.Call(
      "cast", {program.Constant({weights.data(), kBF16, {40, 48}}), "f32"});
  const Value doubled =
      program.Call("transpose", {program.Call("mul", {wide, 2})});
  program.Output(program.Call("add", {program.Call("matmul", {input, doubled}),
                                      program.Call("sum", {wide, 1})}));
  const Plan plan(TestDevice(), program);
  EXPECT_EQ(plan.Describe().find("sum("), std::string::npos) << plan.Describe();

  std::fill_n(weights.data(), weights.bytes().size(), 0xff);
  const Plan strided(TestDevice(), program,
                     {.strided = 1, .weights_from = plan.get()});
  const Plan elsewhere(Device(Runtime(), TestDeviceName()), program,
                       {.weights_from = plan.get()});
  const Placed placed = OnDevice(x);
  for (const Plan* each : {&plan, &strided, &elsewhere}) {
    ExpectElements(each->Run({placed.view()})[0], expected);
  }
  ExpectError(SJ_ERROR_VALUE, {"weights_from"}, [&] {
    const Plan relaxed(TestDevice(), program,
                       {.relaxed = 1, .weights_from = plan.get()});
  });
  program.Output(input);
  ExpectError(SJ_ERROR_VALUE, {"as it is now"}, [&] {
    const Plan grown(TestDevice(), program, {.weights_from = plan.get()});
  });
}

TEST(Constants, ATiedTableServesAProductAndAGather) {
  for (const DType dtype : {kF32, kBF16}) {
    Array table = Random(7).Integers(dtype, {37, 19}, -99, 99);
    Program program;
    const Value weights = program.Constant({table.data(), dtype, {37, 19}});
    const Value rows =
        program.Call("gather", {weights, program.Input("i32[n,2]")});
    program.Output(rows);
    program.Output(
        program.Call("matmul", {rows, program.Call("transpose", {weights})}));
    const Plan plan(TestDevice(), program, {.strided = 1});
    const Array ids(kI32, {2, 2}, {36, 0, -37, -20});
    Array expected(dtype, {2, 2, 19});
    for (int64_t i = 0; i < expected.size(); ++i) {
      expected.Set(
          i,
          table[(static_cast<int64_t>(ids[i / 19]) + 37) % 37 * 19 + i % 19]);
    }
    ExpectElements(plan.Run({OnDevice(ids, Layout::kTransposed).view()})[0],
                   expected);
    ExpectError(SJ_ERROR_INDEX, {"gather: indices holds 37", "size 37"},
                [&] { plan.Run({OnDevice({kI32, {1, 2}, {0, 37}}).view()}); });
  }
}

TEST(Constants, CanBeReadBackUnlessOnlyAResultIsHeld) {
  Array weights = Random(5).Fractions(kF16, {40, 48});
  Array bias = Random(6).Fractions(kF32, {40});
  Program program;
  const Value turned = program.Call(
      "transpose", {program.Constant({weights.data(), kF16, {40, 48}})});
  const Value shift =
      program.Call("exp", {program.Constant({bias.data(), kF32, {40}})});
  program.Output(program.Call(
      "add",
      {program.Call("matmul", {program.Input("f32[n,48]"), turned}), shift}));
  const Plan plan(TestDevice(), program);
  std::vector<uint8_t> bytes(weights.bytes().size());
  const std::span<std::byte> room = std::as_writable_bytes(std::span(bytes));
  plan.ReadConstant(0, room);
  EXPECT_EQ(bytes, weights.bytes());
  ExpectError(SJ_ERROR_VALUE, {"constant 0"},
              [&] { plan.ReadConstant(0, room.first(2)); });
  ExpectError(SJ_ERROR_VALUE, {"constant 1"},
              [&] { plan.ReadConstant(1, room.first(160)); });
  ExpectError(SJ_ERROR_INDEX, {"constant 2"},
              [&] { plan.ReadConstant(2, room); });
}

}  // namespace
}  // namespace shapejit::conformance
