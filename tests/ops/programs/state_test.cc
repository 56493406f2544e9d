// Outputs that are inputs' memory, inputs, or one another.

#include <array>
#include <vector>

#include "tests/ops/programs/running.h"

namespace shapejit::conformance {
namespace {

TEST(State, ACacheIsAppendedToInPlace) {
  Program program;
  const Value cache = program.Input("f32[capacity,2]");
  const Value fresh = program.Input("f32[n,2]");
  const Size past = program.SizeInput("past");
  const Size end = past + program.ShapeOf(fresh)[0];
  const Value positions = program.Call("arange", {past, end});
  const Value zeroed = program.Call(
      "index_copy", {cache, 0, positions, program.Call("sub", {fresh, fresh})});
  const Value updated =
      program.Call("index_copy", {zeroed, 0, positions, fresh});
  program.Output(
      program.Call("sum", {program.Call("slice", {updated, 0, 0, end}), 0}));
  program.StateOutput(updated, cache);
  const Plan plan(TestDevice(), program);

  constexpr int64_t kCapacity = 1 << 16;
  const Placed memory = OnDevice({kF32, {kCapacity, 2}, {100}});
  const Placed row = OnDevice({kF32, {1, 2}, {1, 10}});
  for (int64_t length = 0; length < 3; ++length) {
    const std::vector<TensorView> inputs = {
        memory.view(), row.view(), {&length, {}}};
    const Profile profile = plan.NewProfile();
    const std::vector<Tensor> outputs = plan.Run(inputs, {}, profile);
    ExpectElements(outputs[0],
                   Vector(kF32, {length + 1.0, 10 * (length + 1.0)}));
    EXPECT_EQ(outputs[1].data(), memory.view().data());
    for (const sj_profile_step& step : profile.Steps())
      EXPECT_LT(step.bytes, 100) << step.description;
  }
  const Array after = memory.Read().elements;
  EXPECT_EQ(after[5], 10);
  EXPECT_EQ(after[6], 100);
}

TEST(State, IsRightWhereItCannotBeWrittenInPlace) {
  Program program;
  const Value x = program.Input("i32[n,n]");
  const Value y = program.Input("i32[n,n]");
  const Value z = program.Input("i32[n,n]");
  program.StateOutput(program.Call("add", {x, program.Call("transpose", {x})}),
                      x);
  program.StateOutput(z, y);
  program.StateOutput(y, z);
  program.Output(program.Call("matmul", {x, y}));
  for (const Layout layout : {Layout::kContiguous, Layout::kTransposed}) {
    const Plan plan(TestDevice(), program,
                    {.strided = layout != Layout::kContiguous});
    const Array identity(kI32, {2, 2}, {1, 0, 0, 1});
    const Array counting(kI32, {2, 2}, {1, 2, 3, 4});
    const Array sevens(kI32, {2, 2}, {7});
    const std::array placed = {OnDevice(counting, layout),
                               OnDevice(identity, layout),
                               OnDevice(sevens, layout)};
    ExpectElements(
        plan.Run({placed[0].view(), placed[1].view(), placed[2].view()})[3],
        counting);
    ExpectElements(placed[0], {kI32, {2, 2}, {2, 5, 5, 8}});
    ExpectElements(placed[1], sevens);
    ExpectElements(placed[2], identity);
  }
}

TEST(State, MayBecomeAViewOfItself) {
  Program program;
  const Value x = program.Input("i32[n]");
  const Value kept = program.Input("i32[n]");
  program.StateOutput(program.Call("slice", {x, {"dim", 0}, {"step", -1}}), x);
  program.StateOutput(kept, kept);
  const Placed first = OnDevice(Vector(kI32, {1, 2, 3}));
  const Placed second = OnDevice(Vector(kI32, {4, 5, 6}));
  Plan(TestDevice(), program).Run({first.view(), second.view()});
  ExpectElements(first, Vector(kI32, {3, 2, 1}));
  ExpectElements(second, Vector(kI32, {4, 5, 6}));
}

TEST(State, OneKernelMayUpdateTwoFromEachOther) {
  Program program;
  const Value a = program.Input("f32[n,m]");
  const Value b = program.Input("f32[n,m]");
  const Value sum = program.Call("add", {a, b});
  const Value rest = program.Call("fmod", {a, b});
  program.StateOutput(program.Call("neg", {sum}), b);
  program.StateOutput(program.Call("sub", {rest, b}), a);
  for (const Layout layout : {Layout::kContiguous, Layout::kTransposed}) {
    // So large a quotient takes the slow path, which reads the inputs again.
    const Placed first = OnDevice({kF32, {70, 90}, {0x1p100}}, layout);
    const Placed second = OnDevice({kF32, {70, 90}, {3}}, layout);
    Plan(TestDevice(), program, {.strided = layout != Layout::kContiguous})
        .Run({first.view(), second.view()});
    ExpectElements(first, {kF32, {70, 90}, {-2}});
    ExpectElements(second, {kF32, {70, 90}, {-0x1p100}});
  }
}

TEST(State, IsChecked) {
  Program program;
  const Value x = program.Input("f32[n]");
  const Value y = program.Call("neg", {x});
  ExpectError(
      SJ_ERROR_TYPE, {"f16[n]", "cannot be the memory of input 0"},
      [&] { program.StateOutput(program.Call("cast", {x, "f16"}), x); });
  ExpectError(SJ_ERROR_SHAPE, {"cannot be the memory of input 0"}, [&] {
    program.StateOutput(program.Call("slice", {x, 0, 1}), x);
  });
  ExpectError(SJ_ERROR_VALUE, {"only an input's memory"},
              [&] { program.StateOutput(x, y); });
  program.StateOutput(y, x);
  ExpectError(SJ_ERROR_VALUE, {"an earlier output is"},
              [&] { program.StateOutput(y, x); });

  const Plan plan(TestDevice(), program);
  const Placed state = OnDevice(Vector(kF32, {1, 2}));
  const Placed other = OnDevice(Vector(kF32, {0, 0}));
  ExpectError(SJ_ERROR_VALUE, {"output 0", "must be the memory of input 0"},
              [&] { plan.RunInto({state.view()}, {other.view()}); });
  plan.RunInto({state.view()}, {state.view()});
  ExpectElements(state, Vector(kF32, {-1, -2}));
}

TEST(Outputs, MayBeInputsConstantsOrRepeated) {
  Array given = Vector(kI16, {4, 5});
  Program program;
  const Value x = program.Input("f16[n]");
  const Value constant = program.Constant({given.data(), kI16, {2}});
  const Value y = program.Call("neg", {x});
  for (const Value output :
       {x, y, constant, y, program.Call("neg", {constant})})
    program.Output(output);
  const Placed input = OnDevice(Vector(kF16, {1, kInf}));
  const std::vector<Tensor> outputs =
      Plan(TestDevice(), program).Run({input.view()});
  ExpectElements(outputs[0], Vector(kF16, {1, kInf}));
  ExpectElements(outputs[1], Vector(kF16, {-1, -kInf}));
  ExpectElements(outputs[2], given);
  ExpectElements(outputs[3], Vector(kF16, {-1, -kInf}));
  ExpectElements(outputs[4], Vector(kI16, {-4, -5}));
}

}  // namespace
}  // namespace shapejit::conformance
