#include <algorithm>
#include <string>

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

}  // namespace
}  // namespace shapejit::conformance
