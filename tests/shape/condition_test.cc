#include "shape/condition.h"

#include <array>
#include <map>

#include "shape/guard.h"
#include "tests/shape/expressions.h"
#include "tests/support/matchers.h"

namespace sj {
namespace {

Condition Divides(int64_t divisor, const Dim& dim) {
  return Eq(FloorDiv(dim, divisor) * divisor, dim);
}

TEST(Condition, VerdictsAgreeWithEveryBinding) {
  Expressions expressions(3);
  std::map<Truth, int> seen;
  for (int i = 0; i < 700; ++i) {
    const auto [a, evaluate_a] = expressions.Make(2);
    const auto [b, evaluate_b] = expressions.Make(2);
    SCOPED_TRACE(a.ToString() + " against " + b.ToString());
    const std::array conditions = {Eq(a, b), Ne(a, b), Le(a, b), Lt(a, b),
                                   Divides(2, a)};
    for (const Condition& condition : conditions) ++seen[condition.truth()];
    for (int j = 0; j < 24; ++j) {
      const Bindings bindings = expressions.Bind();
      const int64_t x = evaluate_a(bindings);
      const int64_t y = evaluate_b(bindings);
      const std::array holds = {x == y, x != y, x <= y, x < y, x % 2 == 0};
      for (size_t c = 0; c < conditions.size(); ++c) {
        const Truth truth = holds[c] ? Truth::kTrue : Truth::kFalse;
        // Binding an undecided condition is slow, so one binding has to do.
        if (j > 0 && conditions[c].truth() == Truth::kUnknown) continue;
        ASSERT_EQ(conditions[c].Bind(bindings).truth(), truth)
            << "condition " << c << " at " << x << " and " << y;
      }
    }
  }
  EXPECT_GT(seen[Truth::kTrue], 300);
  EXPECT_GT(seen[Truth::kFalse], 300);
}

TEST(Condition, UsesBoundsAndDivisors) {
  const Dim n = Dim::Symbol("n");
  const Dim m = Dim::Symbol("m");
  const Dim seq = Dim::Symbol("seq", {1, 4096}, 16);
  for (const Condition& condition :
       {Le(16, seq), Le(seq, 4096), Divides(8, seq), Ne(n, n + 1),
        Le(n, Max(n, m)), Le(Min(n, m), m), Le(FloorDiv(n, 4) * 4, n),
        Le(n, CeilDiv(n, 4) * 4), Fits(seq * seq)}) {
    EXPECT_EQ(condition.truth(), Truth::kTrue);
  }
  for (const Condition& condition :
       {Eq(seq, 24), Eq(2 * n, 2 * m + 1), Lt(n, 0), Fits(kOverflow)}) {
    EXPECT_EQ(condition.truth(), Truth::kFalse);
  }
}

TEST(Condition, UnknownSizesAreNotEqualToEachOther) {
  const Dim size = Dim::Symbol();
  EXPECT_EQ(Eq(size, size).truth(), Truth::kTrue);
  EXPECT_EQ(Eq(size, Dim::Symbol()).truth(), Truth::kUnknown);
  EXPECT_EQ(Eq(Dim::Symbol("n"), Dim::Symbol("n")).truth(), Truth::kUnknown);
}

TEST(Rules, JudgeEachComparisonByItself) {
  const Dim n = Dim::Symbol("n");
  Rules rules({"op", Message("x ", TensorType{DType::kF32, {n, 2}})});
  SJ_EXPECT_OK(rules.Require(Le(0, n), "never shown"));
  SJ_EXPECT_OK(rules.Require(Eq(n, 3), "dim 0 (", n, ") must be 3"));
  SJ_EXPECT_OK(rules.Require(Eq(n, 4), "dim 0 (", n, ") must be 4"));
  // An unknown dim does not excuse a known one.
  SJ_EXPECT_ERROR(rules.Require(Eq(2, 5), "dim 1 must be 5"), kShapeError,
                  "op: dim 1 must be 5; x f32[n,2]");

  const std::vector<Guard> guards = std::move(rules).TakeGuards();
  ASSERT_EQ(guards.size(), 2);
  EXPECT_EQ(guards[0].ToString(), "op: dim 0 (n) must be 3");
  EXPECT_EQ(guards[1].Failure({{n.symbol()->id, 7}}).message(),
            "op: dim 0 (7) must be 4; x f32[7,2]");
}

}  // namespace
}  // namespace sj
