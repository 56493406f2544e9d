#include <string>

#include "graph/print.h"
#include "tests/graph/passes/pass_fixture.h"

namespace sj {
namespace {

class SimplifyTest : public PassTest {
 protected:
  std::string Simplified(absl::Span<const ValueId> outputs) {
    return CallsOf(After({Pass::kSimplify}, outputs));
  }

  const ValueId x_ = Input("f32[n,8]");
};

TEST_F(SimplifyTest, ComputesACommonSubexpressionOnce) {
  const auto term = [&] { return Apply("exp", {With("mul", x_, 2)}); };
  EXPECT_EQ(
      ToString(After({Pass::kSimplify}, {Apply("add", {term(), term()})})),
      "v0: f32[n,8] = input\n"
      "v1: f32[n,8] = mul(v0, 2)\n"
      "v2: f32[n,8] = exp(v1)\n"
      "v3: f32[n,8] = add(v2, v2)\n"
      "output v3\n");
}

TEST_F(SimplifyTest, TellsCallsApartByEveryArgument) {
  const ValueId y = Input("f32[n,8]");
  const auto from = [&](const std::string& start) {
    return Apply("slice", {x_}, {{"dim", int64_t{0}}, {"start", start}});
  };
  EXPECT_EQ(Simplified({With("mul", x_, 0.0), With("mul", x_, -0.0)}),
            "mul mul");
  EXPECT_EQ(
      Simplified({Apply("sub", {x_, y}), Apply("sub", {y, x_}),
                  Apply("sub", {x_}, {{"input", 1.0}}), With("sub", x_, 1)}),
      "sub sub sub sub");
  EXPECT_EQ(Simplified({from("n-1"), from("n-2"), from("1+n-2")}),
            "slice slice");
}

TEST_F(SimplifyTest, DropsDeadNodesUnlessTheyCanReportBadData) {
  const ValueId ids = Input("i64[m]");
  Apply("exp", {With("div", x_, 3)});
  Apply("neg", {Apply("gather", {x_, ids})});
  Apply("fmod", {ids, ids});
  EXPECT_EQ(Simplified({Apply("neg", {x_})}), "gather fmod neg");
}

TEST_F(SimplifyTest, DropsAConcatThatJoinsNothingOrIsTakenApart) {
  const ValueId y = Input("f32[n,8]");
  const auto read = [&](ValueId x) { return Simplified({Apply("neg", {x})}); };
  const ValueId both = SideBySide({x_, y});
  EXPECT_EQ(read(SideBySide({x_})), "neg");
  EXPECT_EQ(read(SideBySide({Input("f32[n,0]"), x_})), "neg");
  EXPECT_EQ(read(SideBySide({Input("f64[n,0]"), x_})), "concat neg");
  EXPECT_THAT(ToString(After({Pass::kSimplify},
                             {Apply("neg", {Columns(both, 8, 16)})})),
              HasSubstr("neg(v1)"));
  EXPECT_EQ(read(Columns(both, 1, 9)), "concat slice neg");
}

TEST_F(SimplifyTest, DropsOnlyTheCastsThatChangeNothing) {
  const auto through = [&](ValueId x, const char* first, const char* second) {
    return Simplified({Apply("neg", {Cast(Cast(x, first), second)})});
  };
  EXPECT_EQ(through(x_, "f32", "f32"), "neg");
  EXPECT_EQ(through(x_, "f64", "f32"), "neg");
  EXPECT_EQ(through(x_, "f64", "f16"), "cast neg");
  EXPECT_EQ(through(x_, "f16", "f32"), "cast cast neg");
  // By way of a float it saturates, and directly it would wrap.
  EXPECT_EQ(through(Input("i16[n]"), "f32", "i8"), "cast cast neg");
  EXPECT_EQ(through(Input("i32[n]"), "f32", "i32"), "cast cast neg");
}

TEST_F(SimplifyTest, JoinsViewsOfViews) {
  const auto reshape = [&](ValueId x, const std::string& shape) {
    return Apply("reshape", {x}, {{"shape", shape}});
  };
  const auto permute = [&](ValueId x, const Ids& dims) {
    return Apply("transpose", {x}, {{"dims", dims}});
  };
  const ValueId cube = Input("f32[2,2,2]");
  const auto negated = [&](ValueId x) {
    return Simplified({Apply("neg", {x})});
  };
  EXPECT_EQ(negated(reshape(reshape(x_, "n,2,4"), "2*n,4")), "reshape neg");
  EXPECT_EQ(negated(reshape(reshape(x_, "n,2,4"), "n,8")), "neg");
  EXPECT_EQ(negated(permute(permute(cube, {1, 2, 0}), {2, 0, 1})), "neg");
  EXPECT_EQ(negated(permute(permute(cube, {1, 2, 0}), {1, 2, 0})),
            "transpose neg");
  EXPECT_EQ(negated(Slice(cube, 0, 2)), "neg");
  EXPECT_EQ(negated(Apply("slice", {cube},
                          {{"dim", int64_t{0}}, {"step", int64_t{-1}}})),
            "slice neg");
}

TEST_F(SimplifyTest, KeepsConstantsNarrow) {
  const auto wide = [&](absl::string_view type) {
    return Cast(Weights(type), "f32");
  };
  EXPECT_EQ(Simplified({Apply("matmul",
                              {x_, Apply("transpose", {wide("bf16[4,8]")})})}),
            "transpose matmul");
  EXPECT_EQ(Simplified({Apply("add", {x_, wide("f16[8]")})}), "add");
  // Here the cast decides the dtype of the result.
  EXPECT_EQ(
      Simplified({Apply("matmul", {Input("f16[n,8]"), wide("f16[8,4]")})}),
      "cast matmul");
  EXPECT_EQ(Simplified({Apply("gather", {wide("f16[9,4]"), Input("i64[n]")})}),
            "gather cast");
}

TEST_F(SimplifyTest, KeepsTheGuardsOfWhatItDrops) {
  Apply("add", {x_, Input("f32[m]")});
  const Plan plan = Prepare(Apply("neg", {x_}));
  Floats out(8);
  SJ_EXPECT_ERROR(RunPlan(plan, {View(Floats(8), {1, 8}), View(Floats(3))},
                          {View(out, {1, 8})}),
                  kShapeError, "add: input dim 1 (8) and other dim 0 (3)");
}

TEST_F(SimplifyTest, WidensAConstantBeforeItIsRepeated) {
  const ValueId rows = Apply("expand", {Cast(Weights("f16[8]"), "f32")},
                             {{"shape", std::string("n,8")}});
  EXPECT_EQ(Simplified({Apply("neg", {rows})}), "cast expand neg");
}

TEST_F(SimplifyTest, LeavesRulesThatContradictEachOtherToTheRun) {
  Input("f32[m]");
  const ValueId any =
      Apply("reshape", {Input("f32[6]")}, {{"shape", std::string("m")}});
  EXPECT_EQ(Simplified({Apply("reshape", {any}, {{"shape", Ids{5}}})}),
            "reshape reshape");
}

}  // namespace
}  // namespace sj
