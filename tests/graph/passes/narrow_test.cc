#include <string>

#include "tests/graph/passes/pass_fixture.h"

namespace sj {
namespace {

class NarrowTest : public PassTest {
 protected:
  std::string Narrowed(absl::Span<const ValueId> outputs) {
    return CallsOf(After({Pass::kNarrow}, outputs));
  }

  ValueId Linear(ValueId x) {
    return Apply("matmul", {x, Weights("f32[8,8]")});
  }

  ValueId LastToken(ValueId x) {
    return Apply("slice", {x}, {{"dim", int64_t{1}}, {"start", int64_t{-1}}});
  }

  const ValueId x_ = Input("f32[b,s,8]");
};

TEST_F(NarrowTest, PicksRowsBeforeAResidualBlock) {
  const ValueId hidden = Apply("add", {Linear(x_), Weights("f32[8]")});
  const ValueId normed = Apply("rms_norm", {hidden, Weights("f32[8]")});
  const ValueId sum = Apply("add", {hidden, Linear(normed)});
  EXPECT_EQ(Narrowed({LastToken(sum)}), "slice matmul add rms_norm matmul add");
}

TEST_F(NarrowTest, MovesAGatherOfOneIndex) {
  const ValueId normed =
      Apply("layer_norm", {Linear(x_)}, {{"dim", int64_t{2}}});
  const ValueId first =
      Apply("gather", {normed, Weights("i64[]")}, {{"axis", int64_t{1}}});
  EXPECT_EQ(Narrowed({first}), "gather matmul layer_norm");
}

TEST_F(NarrowTest, StopsWhereOtherRowsAreNeeded) {
  const ValueId hidden = Linear(x_);
  EXPECT_EQ(Narrowed({LastToken(Linear(hidden)), hidden}),
            "matmul slice matmul");
}

TEST_F(NarrowTest, StopsAtWhatMixesRows) {
  const ValueId mixed = Apply("rms_norm", {Linear(x_)}, {{"dim", int64_t{1}}});
  EXPECT_EQ(Narrowed({LastToken(mixed)}), "matmul rms_norm slice");
}

TEST_F(NarrowTest, StopsAtWhatMayBeBroadcastAlongTheRows) {
  const ValueId sum = Apply("add", {Linear(x_), Input("f32[t,8]")});
  EXPECT_EQ(Narrowed({LastToken(sum)}), "matmul add slice");
}

TEST_F(NarrowTest, LeavesASliceOfColumns) {
  EXPECT_EQ(Narrowed({Columns(Linear(x_), 0, 4)}), "matmul slice");
}

}  // namespace
}  // namespace sj
