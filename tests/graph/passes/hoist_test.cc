#include <string>

#include "graph/print.h"
#include "tests/graph/passes/pass_fixture.h"

namespace sj {
namespace {

class HoistTest : public PassTest {
 protected:
  Program Hoisted(absl::Span<const ValueId> outputs) {
    return After({Pass::kHoist}, outputs);
  }

  const ValueId x_ = Input("f32[n,8]");
};

TEST_F(HoistTest, MakesAConstantOfWhatDependsOnlyOnConstants) {
  const ValueId scale = Apply("exp", {With("mul", Weights("f32[8]"), 2)});
  const Program program = Hoisted({Apply("mul", {x_, scale})});
  EXPECT_EQ(CallsOf(program), "mul");
  EXPECT_THAT(ToString(program),
              HasSubstr("f32[8] = constant -> mul -> exp\n"));
}

TEST_F(HoistTest, ResultsThatShareWorkShareARecipe) {
  const ValueId shared = Apply("exp", {Weights("f32[8]")});
  const ValueId first = Apply("add", {x_, Apply("neg", {shared})});
  const ValueId second = Apply("add", {first, Apply("abs", {shared})});
  const Program program =
      Hoisted({Apply("add", {second, Apply("neg", {Weights("f32[8]")})})});
  const auto recipe_of = [&](int constant) {
    return std::get<Constant::Derived>(program.constants()[constant].origin)
        .recipe;
  };
  EXPECT_EQ(recipe_of(2), recipe_of(3));
  EXPECT_EQ(CallsOf(*recipe_of(2)), "exp neg abs");
  EXPECT_EQ(CallsOf(*recipe_of(4)), "neg");
}

TEST_F(HoistTest, LeavesWhatDependsOnASize) {
  const auto count = [&](const Argument& end) {
    return Apply("neg", {Apply("arange", {}, {{"start", end}})});
  };
  EXPECT_EQ(CallsOf(Hoisted({count(std::string("n"))})), "arange neg");
  EXPECT_EQ(CallsOf(After({Pass::kSimplify, Pass::kHoist},
                          {count(std::string("n-n+3"))})),
            "");
}

TEST_F(HoistTest, HoldsViewsOnlyIfThatTakesNoMoreMemory) {
  const ValueId table = Weights("f32[4,8]");
  const auto sum = [&](ValueId a, ValueId b) {
    return CallsOf(After({Pass::kSimplify, Pass::kHoist},
                         {Apply("add", {Apply("add", {x_, a}), b})}));
  };
  EXPECT_EQ(sum(Slice(table, 0, 2), Slice(table, 2, 4)), "add add");
  EXPECT_EQ(sum(Slice(table, 0, 3), Slice(table, 1, 4)), "slice slice add add");
  const ValueId stretched =
      Apply("expand", {Weights("f32[8]")}, {{"shape", Ids{4, 8}}});
  EXPECT_EQ(sum(stretched, table), "expand add add");
}

TEST_F(HoistTest, WidensOnlySmallConstants) {
  const ValueId small = Cast(Weights("f16[2,8]"), "f32");
  const ValueId large = Cast(Weights("f16[4096,8]"), "f32");
  EXPECT_EQ(
      CallsOf(Hoisted({Apply("matmul", {x_, Apply("transpose", {small})}),
                       Apply("index_copy", {x_, Input("i64[4096]"), large},
                             {{"dim", int64_t{0}}})})),
      "cast transpose matmul index_copy");
}

TEST_F(HoistTest, HoldsNoLargeResultThatRepeatsItself) {
  constexpr int64_t kRows = 1 << 20;
  const ValueId stretched =
      Apply("expand", {Weights("f32[8]")}, {{"shape", Ids{kRows, 8}}});
  const ValueId doubled = With("mul", stretched, 2);
  EXPECT_EQ(CallsOf(Hoisted({Apply("add", {x_, Slice(doubled, 1, kRows)})})),
            "expand mul slice add");
  const auto calls_to_add = [&](ValueId constant) {
    return CallsOf(
        After({Pass::kSimplify, Pass::kHoist}, {Apply("add", {x_, constant})}));
  };
  EXPECT_EQ(calls_to_add(Slice(doubled, 0, 4)), "add");
  EXPECT_EQ(calls_to_add(Apply("mul", {stretched, Weights("f32[1048576,1]")})),
            "add");
}

}  // namespace
}  // namespace sj
