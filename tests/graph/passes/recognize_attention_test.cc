#include <limits>
#include <string>
#include <vector>

#include "graph/print.h"
#include "tests/graph/passes/pass_fixture.h"

namespace sj {
namespace {

class RecognizeAttentionTest : public PassTest {
 protected:
  static constexpr double kLowest = std::numeric_limits<float>::lowest();

  Program Recognized(absl::Span<const ValueId> outputs) {
    return After({Pass::kSimplify, Pass::kRecognize}, outputs);
  }
  std::string Calls(ValueId output) { return CallsOf(Recognized({output})); }

  ValueId Shaped(absl::string_view op, ValueId x, const std::string& shape) {
    return Apply(op, {x}, {{"shape", shape}});
  }
  ValueId Permuted(ValueId x, const Ids& dims) {
    return Apply("transpose", {x}, {{"dims", dims}});
  }
  ValueId Scores(ValueId query, ValueId key) {
    return Apply("matmul", {query, Permuted(key, {0, 1, 3, 2})});
  }
  ValueId Mixed(ValueId scores, ValueId value) {
    return Apply("matmul", {Apply("softmax", {scores}), value});
  }
  ValueId Guarded(ValueId query, ValueId bias) {
    const ValueId p =
        Apply("softmax", {Apply("add", {bias, Scores(query, k_)})});
    const ValueId weights =
        Apply("where", {Apply("ne", {p, p}), p}, {{"input", 0.0}});
    return Apply("matmul", {weights, v_});
  }
  // Each of two heads, three times in a row.
  ValueId Repeated(ValueId x) {
    const ValueId apart = Shaped("reshape", x, "b,2,1,t,8");
    return Shaped("reshape", Shaped("expand", apart, "b,2,3,t,8"), "b,6,t,8");
  }

  const ValueId q_ = Input("f32[b,6,s,8]");
  const ValueId k_ = Input("f32[b,6,t,8]");
  const ValueId v_ = Input("f32[b,6,t,8]");
  const ValueId shared_ = Input("f32[b,2,t,8]");
  const ValueId bias_ = Input("f32[b,1,s,t]");
  const ValueId seen_ = Input("bool[s,t]");
};

TEST_F(RecognizeAttentionTest, GathersTheScaleFromWhereverItIs) {
  const ValueId key = With("mul", Permuted(k_, {0, 1, 3, 2}), 3);
  const ValueId scores = Apply("matmul", {With("mul", q_, 0.5), key});
  const Program program = Recognized({Mixed(With("div", scores, 4), v_)});
  EXPECT_EQ(CallsOf(program), "attention");
  EXPECT_THAT(ToString(program),
              testing::ContainsRegex("v0, v1, v2, .*scale=0.375"));
}

TEST_F(RecognizeAttentionTest, FindsASoftcap) {
  const ValueId capped =
      With("mul", Apply("tanh", {With("div", Scores(q_, k_), 64)}), 32);
  EXPECT_THAT(ToString(Recognized({Mixed(capped, v_)})),
              HasSubstr("scale=0.5, softcap=32"));
}

TEST_F(RecognizeAttentionTest, ReadsEachGroupsHeadWhereItLies) {
  const ValueId flat = Shaped("reshape", Repeated(shared_), "6*b,t,8");
  const ValueId key = Shaped("reshape", Permuted(flat, {0, 2, 1}), "b,6,8,t");
  const ValueId spelt = Mixed(Apply("matmul", {q_, key}), Repeated(shared_));
  EXPECT_EQ(Calls(spelt), "attention");
  EXPECT_THAT(ToString(Recognized({spelt})), HasSubstr("(v0, v3, v3, "));
}

TEST_F(RecognizeAttentionTest, UndoesRepeatsBeforeACallOfTheOperator) {
  const ValueId both = Repeated(shared_);
  EXPECT_EQ(Calls(Apply("attention", {q_, both, both, seen_})), "attention");
}

TEST_F(RecognizeAttentionTest, KeepsRepeatsThatAreNoGroups) {
  const ValueId apart = Shaped("reshape", shared_, "b,1,2,t,8");
  const ValueId tiled =
      Shaped("reshape", Shaped("expand", apart, "b,3,2,t,8"), "b,6,t,8");
  const std::string kept = "reshape expand reshape attention";
  EXPECT_EQ(Calls(Mixed(Scores(q_, tiled), tiled)), kept);
  EXPECT_EQ(Calls(Mixed(Scores(q_, Repeated(shared_)), v_)), kept);
}

TEST_F(RecognizeAttentionTest, PreparesAMaskOnceForAllLayers) {
  EXPECT_EQ(Calls(Guarded(Guarded(q_, bias_), bias_)),
            "lt logical_not sum ne where attention attention");
}

TEST_F(RecognizeAttentionTest, LooksAtAMasksRowsOnlyIfTheyMayMatter) {
  const auto hiding = [&](double fill) {
    return Apply("where", {seen_}, {{"input", 0.0}, {"other", fill}});
  };
  const auto plain = [&](ValueId bias) {
    return Calls(Mixed(Apply("add", {Scores(q_, k_), bias}), v_));
  };
  // As an f32, twice the lowest is minus infinity.
  EXPECT_EQ(plain(hiding(kLowest)), "where attention");
  EXPECT_EQ(plain(hiding(2 * kLowest)), "where ne sum ne where attention");
  EXPECT_EQ(Calls(Guarded(q_, hiding(2 * kLowest))), "where attention");
}

TEST_F(RecognizeAttentionTest, TakesOnlyAFillThatASumWouldGiveToo) {
  const auto filled = [&](const char* side, double fill) {
    return Calls(
        Mixed(Apply("where", {seen_, Scores(q_, k_)}, {{side, fill}}), v_));
  };
  EXPECT_THAT(filled("other", kLowest), HasSubstr("attention"));
  EXPECT_THAT(filled("input", 2 * kLowest), HasSubstr("attention"));
  EXPECT_EQ(filled("other", -1e9), "transpose matmul where softmax matmul");
}

TEST_F(RecognizeAttentionTest, LooksThroughCastsAroundTheSoftmax) {
  const ValueId x = Input("bf16[b,6,s,8]");
  const ValueId p = Apply("softmax", {Cast(Scores(x, x), "f32")});
  EXPECT_EQ(Calls(Apply("matmul", {Cast(p, "bf16"), x})), "attention");
}

TEST_F(RecognizeAttentionTest, TakesMatricesWithFewerDims) {
  const ValueId x = Input("f32[s,8]");
  EXPECT_EQ(Calls(Mixed(Apply("matmul", {x, Apply("transpose", {x})}), x)),
            "expand reshape attention reshape");
}

TEST_F(RecognizeAttentionTest, LeavesWhatItWouldChangeOrSlow) {
  const auto is_left = [&](absl::Span<const ValueId> outputs) {
    return CallsOf(Recognized(outputs)).find("attention") == std::string::npos;
  };
  const ValueId scores = Scores(q_, k_);
  const ValueId masked = Apply("add", {scores, bias_});
  EXPECT_FALSE(is_left({Mixed(masked, v_)}));
  const ValueId p = Apply("softmax", {scores});
  EXPECT_TRUE(is_left({Apply("matmul", {p, v_}), p}));
  EXPECT_TRUE(is_left({Apply(
      "matmul", {Apply("softmax", {scores}, {{"dim", int64_t{2}}}), v_})}));
  EXPECT_TRUE(is_left({Mixed(With("mul", masked, 2), v_)}));
  EXPECT_TRUE(is_left({Mixed(Cast(masked, "f16"), v_)}));
  EXPECT_TRUE(is_left({Mixed(Cast(scores, "f64"), v_)}));
  EXPECT_TRUE(is_left({Mixed(Apply("matmul", {q_, Weights("f32[8,32]")}),
                             Weights("f32[32,8]"))}));
  const ValueId x = Input("f16[b,6,t,8]");
  EXPECT_TRUE(
      is_left({Mixed(Apply("add", {Scores(x, x), Input("f16[t,t]")}), x)}));
}

}  // namespace
}  // namespace sj
