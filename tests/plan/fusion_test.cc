// Which nodes share a step, and what the steps need. That the results are the
// same is tested on every device, in tests/ops.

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

  // The steps without their tensors, as in "matmul -> add".
  std::vector<std::string> StepsOf(ValueId output) {
    std::vector<std::string> steps;
    for (const Schedule::Step& step : ScheduleOf(output).steps) {
      const std::string& text = step.description;
      steps.push_back(text.substr(0, text.find('(')) +
                      text.substr(text.rfind(')') + 1) +
                      (step.view ? " view" : ""));
    }
    return steps;
  }
};

TEST_F(FusionTest, AChainThatReadsAValueTwiceIsOneKernel) {
  const ValueId x = Apply("add", {Input("f32[n,8]"), Input("f32[8]")});
  EXPECT_THAT(StepsOf(Apply("mul", {x, Apply("tanh", {x})})),
              ElementsAre("add -> tanh, mul"));
}

TEST_F(FusionTest, ChainsJoinTheProductOrTheRowsNextToThem) {
  const ValueId x = Input("f32[n,8]");
  const ValueId product = Apply("matmul", {x, Input("f32[8,8]")});
  const ValueId hidden = Apply("gelu", {Apply("add", {product, x})});
  const ValueId sum =
      Apply("add", {Apply("matmul", {hidden, Input("f32[8,8]")}), x});
  EXPECT_THAT(
      StepsOf(Apply("neg", {Apply("layer_norm", {sum})})),
      ElementsAre("matmul -> add, gelu", "matmul", "add -> layer_norm -> neg"));
}

TEST_F(FusionTest, NeedsAProofThatNothingIsComputedTwice) {
  const ValueId same = Apply("exp", {Input("f32[n]")});
  const ValueId maybe_one = Apply("tanh", {Input("f32[m]")});
  const ValueId sum = Apply("add", {same, Input("f32[n]")});
  EXPECT_THAT(StepsOf(Apply("mul", {sum, maybe_one})),
              ElementsAre("tanh", "exp -> add", "mul"));
}

TEST_F(FusionTest, AResultThatOthersNeedIsStored) {
  const ValueId shared = Apply("exp", {Input("f32[n]")});
  const ValueId output = Apply("neg", {shared});
  Must(program_.AddOutput(output));
  EXPECT_THAT(StepsOf(Apply("add", {shared, output})),
              ElementsAre("exp", "neg", "add"));
}

TEST_F(FusionTest, AChainEndsAtItsLimitOfTensors) {
  ValueId sum = Input("f32[n]");
  for (int i = 0; i < 4; ++i) sum = Apply("add", {sum, Input("f32[n]")});
  EXPECT_THAT(StepsOf(sum), ElementsAre("add", "add -> add, add"));
}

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
  const ValueId sum = Apply("add", {Input("f32[n]"), Input("f32[4]")});
  EXPECT_THAT(
      Describe(ScheduleOf(Apply("slice", {Apply("exp", {sum})},
                                {{"dim", int64_t{0}}, {"step", int64_t{2}}}))),
      testing::AllOf(
          HasSubstr("0: add(input f32[n], other f32[4]) -> exp\n    kernel "
                    "cpu/map.h"),
          HasSubstr("guards:\n  add: input dim 0 (n) and other dim 0 (4)"),
          HasSubstr("takes turns in it\n  f32[4]\n")));
}

}  // namespace
}  // namespace sj
