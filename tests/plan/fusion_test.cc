// What fused steps and views need of memory. Which nodes share a step is tested
// in tests/graph/passes, and that the results are the same in tests/ops.

#include <string>
#include <vector>

#include "plan/blueprint.h"
#include "plan/describe.h"
#include "tests/plan/fixture.h"

namespace sj {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class FusionTest : public RuntimeTest {
 protected:
  ValueId Constant(const Floats& elements, Shape shape) {
    return Must(program_.AddConstant(
        {DType::kF32, std::move(shape)},
        reinterpret_cast<const std::byte*>(elements.data())));
  }

  Schedule ScheduleOf(ValueId output) {
    Must(program_.AddOutput(output));
    return Must(
               Blueprint::Draw(program_, {.lowering = {device_.info().target}}))
        .schedule;
  }
};

TEST_F(FusionTest, AnOutputMayStillReplaceAnInputThatWasReadBeforeIt) {
  const ValueId early = Apply("fmod", {Input("f32[n]")}, {{"other", 10.0}});
  Must(program_.AddOutput(Apply("fmod", {Input("f32[n]")}, {{"other", 4.0}})));
  const Plan plan = Prepare(Apply("fmod", {early}, {{"other", 5.0}}));
  Floats x = {17};
  Floats out(1);
  SJ_EXPECT_OK(RunPlan(plan, {View(x), View(Floats{7})}, {View(x), View(out)}));
  EXPECT_THAT(x, ElementsAre(3));
  EXPECT_THAT(out, ElementsAre(2));
}

TEST_F(FusionTest, AnOutputMayOverlapWhatOnlyFusionReadsLate) {
  const ValueId early = Apply("fmod", {Input("f32[n]")}, {{"other", 10.0}});
  const Plan plan = Prepare(Apply("fmod", {early}, {{"other", 4.0}}));
  Floats x = {17, 25, 36, 0};
  SJ_EXPECT_OK(RunPlan(plan, {View(x, {3})}, {View(x, {3}, {}, 1)}));
  EXPECT_THAT(x, ElementsAre(17, 3, 1, 2));
}

TEST_F(FusionTest, EachResultOfAChainMayReplaceAnInput) {
  const ValueId x = Input("f32[n]");
  const ValueId y = Input("f32[n]");
  const ValueId sum = Apply("add", {x, y});
  Must(program_.AddOutput(sum));
  const Plan plan = Prepare(Apply("fmod", {sum, x}));
  Floats first(37, 5);
  Floats second(37, 3);
  SJ_EXPECT_OK(
      RunPlan(plan, {View(first), View(second)}, {View(first), View(second)}));
  EXPECT_THAT(first, testing::Each(8));
  EXPECT_THAT(second, testing::Each(3));
}

TEST_F(FusionTest, OneKernelUpdatesTwoStatesInPlace) {
  const ValueId position = Input("f32[n]");
  const ValueId speed = Input("f32[n]");
  const ValueId faster = Apply("sub", {speed, position});
  Must(program_.AddOutput(faster, speed));
  Must(program_.AddOutput(Apply("add", {position, faster}), position));
  const Blueprint blueprint =
      Must(Blueprint::Draw(program_, {.lowering = {device_.info().target}}));
  EXPECT_EQ(blueprint.schedule.steps.size(), 1);

  const Plan plan = Must(Plan::Prepare(program_, device_, runtime_.jit(), {}));
  Floats positions(37, 1);
  Floats speeds(37, 4);
  SJ_EXPECT_OK(RunPlan(plan, {View(positions), View(speeds)},
                       {View(speeds), View(positions)}));
  EXPECT_THAT(speeds, testing::Each(3));
  EXPECT_THAT(positions, testing::Each(4));
}

TEST_F(FusionTest, StateMayBeReadThroughAViewByTheChainThatReplacesIt) {
  const ValueId state = Input("f32[n,n]");
  Must(program_.AddOutput(Apply("transpose", {Apply("neg", {state})}), state));
  const Plan plan = Must(Plan::Prepare(program_, device_, runtime_.jit(), {}));
  Floats x = {1, 2, 3, 4};
  SJ_EXPECT_OK(RunPlan(plan, {View(x, {2, 2})}, {View(x, {2, 2})}));
  EXPECT_THAT(x, ElementsAre(-1, -3, -2, -4));
}

TEST_F(FusionTest, AWindowOfAWindowHasTheSameSize) {
  ValueId window = Input("f32[n]");
  for (int i = 0; i < 50; ++i) {
    window = Apply("slice", {window},
                   {{"dim", int64_t{0}}, {"start", int64_t{-90}}});
  }
  EXPECT_EQ(program_.type(window).ToString(), "f32[-max(-90,-n)]");
}

TEST_F(FusionTest, ViewsTakeNoKernelAndNoMemory) {
  const ValueId heads = Apply("reshape", {Input("f32[b,s,8]")},
                              {{"shape", std::string("b,s,2,-1")}});
  const ValueId turned =
      Apply("transpose", {heads}, {{"dims", Ids{0, 2, 1, 3}}});
  const ValueId later = Apply(
      "slice", {turned}, {{"dim", int64_t{2}}, {"start", std::string("s-1")}});
  const ValueId pairs =
      Apply("reshape", {later}, {{"shape", std::string("b,2,-1,2,2")}});
  const Schedule schedule = ScheduleOf(Apply("neg", {pairs}));
  EXPECT_THAT(Describe(schedule), HasSubstr("workspace: none"));
  EXPECT_EQ(std::ranges::count_if(schedule.steps,
                                  [](const Schedule::Step& step) {
                                    return !step.kernels.empty();
                                  }),
            1);
}

TEST_F(FusionTest, AnInputThatIsReadThroughAViewIsNotOverwritten) {
  const Plan plan =
      Prepare(Apply("neg", {Apply("transpose", {Input("f32[n,n]")})}));
  Floats x(4);
  SJ_EXPECT_ERROR(RunPlan(plan, {View(x, {2, 2})}, {View(x, {2, 2})}),
                  kValueError, "needs a copy");
}

TEST_F(FusionTest, AViewKeepsItsSourceFromBeingReplaced) {
  const ValueId source = Apply("neg", {Input("f32[n]")});
  const ValueId reversed =
      Apply("slice", {source}, {{"dim", int64_t{0}}, {"step", int64_t{-1}}});
  const ValueId squares = Apply("mul", {source, source});
  const Plan plan =
      Prepare(Apply("add", {squares, reversed}), {.passes = kRequiredPasses});
  Floats out(2);
  SJ_EXPECT_OK(RunPlan(plan, {View(Floats{2, 5})}, {View(out)}));
  EXPECT_THAT(out, ElementsAre(4 - 5, 25 - 2));
}

TEST_F(FusionTest, ADeepProgramNeedsFewViewsAndRegions) {
  const Floats bias(8);
  ValueId x = Input("f32[n,8]");
  for (int layer = 0; layer < 300; ++layer) {
    const ValueId scores = Apply("matmul", {x, Apply("transpose", {x})});
    x = Apply("add", {Apply("matmul", {scores, x}), Constant(bias, {8})});
  }
  const Schedule schedule = ScheduleOf(x);
  EXPECT_LT(schedule.tensor_count, 16);
  EXPECT_LT(schedule.workspace.regions.size(), 8);
  EXPECT_LT(schedule.tape.frame_size(), 512);
}

TEST_F(FusionTest, SlicesOfSlicesAreRefusedBeforeTheyTakeForEver) {
  absl::StatusOr<std::vector<ValueId>> tail = std::vector{Input("f32[n]")};
  for (int i = 0; i < 200 && tail.ok(); ++i) {
    tail = program_.AddCall("slice",
                            {TensorAt(0),
                             {"dim", int64_t{0}},
                             {"start", int64_t{-999} + i},
                             {"step", int64_t{-1}}},
                            std::vector(*tail));
  }
  SJ_EXPECT_ERROR(tail, kValueError, "would nest more than");
}

TEST_F(FusionTest, ADescriptionHasKernelsGuardsAndWorkspace) {
  const ValueId x = Input("f32[n]");
  const ValueId sum = Apply("add", {x, Apply("exp", {Input("f32[4]")})});
  EXPECT_THAT(
      Describe(ScheduleOf(
          Apply("slice", {sum}, {{"dim", int64_t{0}}, {"step", int64_t{2}}}))),
      testing::AllOf(
          HasSubstr("0: exp(input f32[4]) -> add\n    kernel "
                    "cpu/map.h"),
          HasSubstr("guards:\n  add: input dim 0 (n) and other dim 0 (4)"),
          HasSubstr("takes turns in it\n  f32[4]\n")));
}

}  // namespace
}  // namespace sj
