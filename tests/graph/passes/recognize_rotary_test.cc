#include <string>

#include "graph/print.h"
#include "tests/graph/passes/pass_fixture.h"

namespace sj {
namespace {

class RecognizeRotaryTest : public PassTest {
 protected:
  std::string Calls(ValueId output) {
    return CallsOf(After({Pass::kSimplify, Pass::kRecognize}, {output}));
  }

  ValueId Joined(ValueId a, ValueId b) { return SideBySide({a, b}); }
  // Of a tensor whose rows have 8 elements.
  ValueId Turned(ValueId x, ValueId cos, ValueId sin) {
    const ValueId crossed =
        Joined(Apply("neg", {Columns(x, 4, 8)}), Columns(x, 0, 4));
    return Apply("add", {Apply("mul", {x, cos}), Apply("mul", {sin, crossed})});
  }
  ValueId Turned(ValueId x, ValueId angles) {
    const ValueId cos = Apply("cos", {angles});
    return Turned(x, cos, Apply("sin", {angles}));
  }

  const ValueId x_ = Input("f32[1,3,s,8]");
  const ValueId angles_ = Input("f32[s,4]");
  const ValueId wide_ = Joined(angles_, angles_);
};

TEST_F(RecognizeRotaryTest, PreparesTablesOnceForAllLayers) {
  EXPECT_EQ(Calls(Turned(Turned(x_, wide_), wide_)),
            "concat cos sin reshape slice reshape slice "
            "rotary_embedding rotary_embedding");
}

TEST_F(RecognizeRotaryTest, NeedsAProofThatATablesHalvesAreEqual) {
  const auto is_found = [&](ValueId cos, ValueId sin) {
    return Calls(Turned(x_, cos, sin)).find("rotary") != std::string::npos;
  };
  const ValueId table = Joined(Weights("f32[9,4]"), Weights("f32[9,4]"));
  const ValueId half = Weights("f32[9,4]");
  const ValueId ids = Input("i64[s]");
  EXPECT_TRUE(is_found(wide_, Apply("mul", {wide_, Input("f32[s,1]")})));
  EXPECT_TRUE(is_found(wide_, Apply("gather", {Joined(half, half), ids})));
  EXPECT_FALSE(is_found(wide_, Apply("gather", {table, ids})));
  EXPECT_FALSE(is_found(Input("f32[s,8]"), wide_));
  EXPECT_FALSE(is_found(wide_, Apply("mul", {wide_, Weights("f32[8]")})));
  EXPECT_FALSE(is_found(wide_, Apply("gather", {wide_, Weights("i64[8]")},
                                     {{"axis", int64_t{1}}})));
}

TEST_F(RecognizeRotaryTest, NeedsTablesThatAllHeadsShare) {
  const ValueId each = Input("f32[3,s,4]");
  EXPECT_THAT(Calls(Turned(x_, Joined(each, each))),
              testing::Not(HasSubstr("rotary")));
}

TEST_F(RecognizeRotaryTest, TakesHeadsAfterTokens) {
  const ValueId table = Apply("reshape", {wide_}, {{"shape", "s,1,8"}});
  EXPECT_THAT(Calls(Turned(Input("f32[1,s,3,8]"), table, table)),
              testing::EndsWith("rotary_embedding transpose"));
}

TEST_F(RecognizeRotaryTest, TakesInTheElementsThatAreNotTurned) {
  const ValueId x = Input("f32[1,3,s,20]");
  const ValueId start = Turned(Columns(x, 0, 8), wide_, wide_);
  EXPECT_EQ(Calls(Joined(start, Columns(x, 8, 20))),
            "concat reshape slice rotary_embedding");
  EXPECT_THAT(Calls(Joined(start, Columns(x, 7, 19))),
              testing::EndsWith("rotary_embedding slice concat"));
}

}  // namespace
}  // namespace sj
