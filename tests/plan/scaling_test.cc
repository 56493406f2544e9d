// What a plan holds grows no faster than its program.

#include <cstdint>

#include "plan/blueprint.h"
#include "shape/form_limits.h"
#include "tests/plan/fixture.h"

namespace sj {
namespace {

class ScalingTest : public RuntimeTest {
 protected:
  void ExpectASumOfSlicesToStaySmall(int64_t steps, int64_t width) {
    const ValueId x = Input("f32[n,16]");
    const auto slice = [&](int64_t t) {
      return Apply("slice", {x},
                   {{"dim", int64_t{0}}, {"start", t}, {"end", t + width}});
    };
    ValueId sum = slice(0);
    for (int64_t t = 1; t < steps; ++t) {
      sum = Apply("add", {sum, slice(t)});
      ASSERT_TRUE(IsWithin(program_.type(sum).shape[0], {.factors = 12})) << t;
    }
    Must(program_.AddOutput(sum));
    const Schedule schedule =
        Must(Blueprint::Draw(program_, {.lowering = {device_.info().target}}))
            .schedule;
    EXPECT_LT(schedule.tape.frame_size(), 48 * steps);
    for (const Schedule::Step& step : schedule.steps) {
      ASSERT_LT(step.description.size(), 256) << step.description;
    }
  }
};

TEST_F(ScalingTest, ASumOfRows) { ExpectASumOfSlicesToStaySmall(256, 1); }

TEST_F(ScalingTest, ASumOfWindows) { ExpectASumOfSlicesToStaySmall(64, 3); }

}  // namespace
}  // namespace sj
