#include <string>

#include "tests/graph/passes/pass_fixture.h"

namespace sj {
namespace {

class ChannelsLastTest : public PassTest {
 protected:
  static constexpr PassSet kExact = {Pass::kChannelsLast};
  static constexpr PassSet kRelaxed = {Pass::kRecognize, Pass::kChannelsLast};

  ValueId Convolved(ValueId x, absl::string_view weights = "f32[8,8,3,3]") {
    return Apply("convolution", {x, Weights(weights)});
  }

  const ValueId x_ = Input("f32[n,8,h,w]");
};

TEST_F(ChannelsLastTest, LeavesATransposeOnlyAtEachEndOfAChain) {
  const ValueId first = Apply("relu", {Convolved(x_)});
  const ValueId pooled =
      Apply("max_pool", {first}, {{"kernel_size", int64_t{2}}});
  const ValueId wider =
      Apply("upsample_nearest", {pooled}, {{"scale_factor", 2.0}});
  const ValueId padded = Apply("pad", {wider}, {{"pad", Ids{1, 1}}});
  EXPECT_EQ(CallsOf(After(kExact, {Convolved(Columns(padded, 1, 9))})),
            "transpose convolve relu pool upsample_channels_last constant_pad "
            "slice convolve transpose");
}

TEST_F(ChannelsLastTest, DoesNotTurnAnImageForTheSakeOfItsChannelsNumbers) {
  const ValueId gates = Convolved(Input("f32[n,8,3,3]"));
  EXPECT_EQ(CallsOf(After(kExact, {Apply("mul", {x_, gates})})),
            "transpose convolve transpose mul");
}

TEST_F(ChannelsLastTest, MovesSumsOnlyInARelaxedPlan) {
  const ValueId mean =
      Apply("mean", {Convolved(x_)}, {{"dim", Ids{2, 3}}, {"keepdim", true}});
  const ValueId mixed = Convolved(mean, "f32[4,8,1,1]");
  EXPECT_EQ(CallsOf(After(kExact, {mixed})),
            "transpose convolve transpose mean transpose convolve transpose");
  EXPECT_EQ(CallsOf(After(kRelaxed, {mixed})),
            "transpose convolve mean reshape transpose matmul transpose");
}

TEST_F(ChannelsLastTest, AScaleOfEachChannelGoesIntoTheWeights) {
  const ValueId normed = Apply("mul", {Convolved(x_), Weights("f32[8,1,1]")});
  const PassSet passes = kRelaxed | PassSet{Pass::kHoist};
  EXPECT_EQ(CallsOf(After(passes, {normed})), "transpose convolve transpose");
  const ValueId by_column = Apply("mul", {Convolved(x_), Weights("f32[8]")});
  EXPECT_EQ(CallsOf(After(passes, {by_column})),
            "transpose convolve mul transpose");
}

TEST_F(ChannelsLastTest, FiltersArePackedUnlessTheyAreReadInAnotherWay) {
  const ValueId weights = Weights("f32[8,8,3,3]");
  const ValueId y = Apply("convolution", {x_, weights});
  const PassSet passes = kExact | PassSet{Pass::kSelect};
  EXPECT_EQ(After(passes, {y}).constants().size(), 2);
  EXPECT_EQ(After(passes, {y, Apply("add", {Input("f32[3]"), weights})})
                .constants()
                .size(),
            1);
}

}  // namespace
}  // namespace sj
