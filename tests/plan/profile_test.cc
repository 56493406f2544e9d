#include "plan/profile.h"

#include <string>
#include <vector>

#include "tests/plan/fixture.h"

namespace sj {
namespace {

class ProfileTest : public RuntimeTest {
 protected:
  static StepCost CostOfLastStep(const Plan& plan,
                                 absl::Span<const TensorView> inputs,
                                 const TensorView& output) {
    Profile profile(plan.schedule());
    Must(plan.Run({.inputs = inputs,
                   .outputs = {output},
                   .allocate_output = NeverAllocate,
                   .eager = true,
                   .profile = &profile}));
    return profile.TotalOf(profile.step_count() - 1).second;
  }
};

TEST_F(ProfileTest, CountsAProductWithItsEpilogue) {
  const ValueId product =
      Apply("matmul", {Input("f32[m,k]"), Input("f32[k,n]")});
  const Plan plan = Prepare(Apply("add", {product, Input("f32[n]")}));
  Floats out(15);
  const StepCost cost = CostOfLastStep(
      plan,
      {View(Floats(21), {3, 7}), View(Floats(35), {7, 5}), View(Floats(5))},
      View(out, {3, 5}));
  EXPECT_EQ(cost.operations, 2 * 7 * 15 + 15);
  EXPECT_EQ(cost.bytes, 4 * (21 + 35 + 5 + 15));
  EXPECT_GT(cost.seconds, 0);
}

TEST_F(ProfileTest, CountsOnlyTheRowsThatAGatherTakes) {
  const Plan plan =
      Prepare(Apply("gather", {Input("f32[v,4]"), Input("i64[n]")}));
  Floats out(8);
  EXPECT_EQ(
      CostOfLastStep(plan, {View(Floats(4000), {1000, 4}), View(Ids{1, 5})},
                     View(out, {2, 4}))
          .bytes,
      2 * 8 + 2 * 32);
}

TEST_F(ProfileTest, TheTableJoinsEqualStepsAndHoldsThemAgainstTheLimits) {
  const ValueId twice = Apply("softmax", {Apply("softmax", {Input("f32[n]")})});
  const Plan plan = Prepare(Apply("sum", {twice}));
  Profile profile(plan.schedule());
  EXPECT_EQ(profile.Table({}), "No run has been profiled.\n");
  for (int run = 0; run < 2; ++run) {
    profile.Add({{1e-3, 2e6, 1e6}, {1e-3, 2e6, 1e6}, {6e-3, 3e6, 7.26e7}});
  }
  EXPECT_EQ(
      profile.Table({.bytes = 5e9, .operations = 1e11}),
      "The mean of 2 runs. The limits are 5.0 GB/s and 100.0 Gop/s.\n"
      "       ms share steps        MB    GB/s       Mop   Gop/s limit  step\n"
      "    6.000   75%     1     3.000     0.5    72.600    12.1   12%  "
      "sum(input f32[n])\n"
      "    2.000   25%     2     4.000     2.0     2.000     1.0   40%  "
      "softmax(input f32[n])\n"
      "    8.000  100%     3     7.000     0.9    74.600     9.3   19%  all "
      "steps\n");
  EXPECT_THAT(profile.Table({}), HasSubstr("could not be measured"));
}

}  // namespace
}  // namespace sj
