#include "shape/dim.h"

#include "tests/shape/expressions.h"
#include "tests/support/matchers.h"

namespace sj {
namespace {

TEST(Dim, ValueRangeAndDivisorAgreeWithEveryBinding) {
  Expressions expressions(1);
  for (int i = 0; i < 1500; ++i) {
    const auto [dim, evaluate] = expressions.Make(3);
    SCOPED_TRACE(dim.ToString());
    const Range range = dim.range();
    const int64_t divisor = dim.divisor();
    for (int j = 0; j < 8; ++j) {
      const Bindings bindings = expressions.Bind();
      const int64_t value = evaluate(bindings);
      ASSERT_EQ(dim.Bind(bindings).constant(), value);
      ASSERT_TRUE(range.Contains(value)) << value;
      ASSERT_EQ(divisor == 0 ? value : value % divisor, 0) << divisor;
    }
  }
}

TEST(Dim, BindsOneSymbolAtATime) {
  Expressions expressions(2);
  for (int i = 0; i < 500; ++i) {
    const auto [dim, evaluate] = expressions.Make(3);
    const Bindings bindings = expressions.Bind();
    Dim bound = dim;
    for (const auto& binding : bindings) bound = bound.Bind({binding});
    ASSERT_EQ(bound.constant(), evaluate(bindings)) << dim.ToString();
  }
}

TEST(Dim, Simplifies) {
  const Dim n = Dim::Symbol("n");
  const Dim m = Dim::Symbol("m");
  EXPECT_EQ(((n + m) * (n - m) + m * m).ToString(), "n*n");
  EXPECT_EQ(FloorDiv(4 * n + 3, 2).ToString(), "2*n+1");
  EXPECT_EQ(CeilDiv(n, 8).ToString(), "ceildiv(n,8)");
  EXPECT_EQ(Max(n, n + 1).ToString(), "n+1");
  EXPECT_EQ((Max(n, m) - Max(m, Max(n, m))).constant(), 0);
  EXPECT_EQ((Dim::Symbol() + n).ToString(), "-1");
}

TEST(Dim, ScalesInDouble) {
  const Dim n = Dim::Symbol("n");
  // 0.29 is a little less as a double, and so is the rounded product.
  EXPECT_EQ(Scale(100, 0.29).constant(), 28);
  EXPECT_EQ(Scale(n + 1, 3).ToString(), "3*n+3");
  EXPECT_EQ((Scale(n, 1.5) - Scale(n, 1.5)).constant(), 0);
  EXPECT_EQ((Scale(n, 1.5) - Scale(n, 2.5)).constant(), std::nullopt);
  const Range bounded = Scale(Dim::Symbol("m", {3, 9}), 1.5).range();
  EXPECT_EQ(bounded.min, 4);
  EXPECT_EQ(bounded.max, 13);
  EXPECT_EQ(Scale(n, 0.5).range().max, kUnbounded);
  EXPECT_EQ(Scale(n, 1e300).Bind({{n.symbol()->id, 0}}).constant(), 0);
  EXPECT_TRUE(Scale(n + 1, 1e300).overflowed());
}

TEST(Dim, OverflowSpreads) {
  const Dim n = Dim::Symbol("n");
  const Bindings huge = {{n.symbol()->id, int64_t{1} << 32}};
  for (const Dim& dim :
       {n * n, Max(n * n, 1), FloorDiv(n * n, 3), BroadcastOf(n * n, n),
        n * kUnbounded * 2, Scale(n * n, 0.5), Scale(n, 0x1p31 + 0.5)}) {
    EXPECT_TRUE(dim.Bind(huge).overflowed()) << dim.ToString();
  }
  EXPECT_TRUE((Dim(kOverflow) * 0).overflowed());
  EXPECT_EQ(CeilDiv(kUnbounded, 2).constant(), int64_t{1} << 62);
}

}  // namespace
}  // namespace sj
