#include "shape/broadcast.h"

#include <algorithm>
#include <vector>

#include "tests/support/matchers.h"

namespace sj {
namespace {

// The result at these bindings, or -1 if the sizes are refused, early or late.
int64_t BroadcastAt(const Dim& a, const Dim& b, const Bindings& bindings) {
  Rules rules({"op", Message()});
  const absl::StatusOr<Shape> shape = Broadcast(rules, "a", {a}, "b", {b});
  if (!shape.ok()) return -1;
  for (const Guard& guard : std::move(rules).TakeGuards()) {
    if (!guard.condition.Bind(bindings).IsProved()) return -1;
  }
  return shape->front().Bind(bindings).constant().value();
}

TEST(Broadcast, FollowsNumPyHoweverMuchIsKnown) {
  const auto ways_to_know = [](int64_t size, Bindings& bindings) {
    const Dim unknown = Dim::Symbol();
    const Dim bounded = Dim::Symbol("", {size, size + 1});
    bindings[unknown.symbol()->id] = bindings[bounded.symbol()->id] = size;
    return std::vector<Dim>{size, unknown, bounded};
  };
  for (int64_t x = 0; x <= 3; ++x) {
    for (int64_t y = 0; y <= 3; ++y) {
      int64_t expected = x == y || y == 1 ? x : -1;
      if (x == 1) expected = y;
      Bindings bindings;
      for (const Dim& a : ways_to_know(x, bindings)) {
        for (const Dim& b : ways_to_know(y, bindings)) {
          EXPECT_EQ(BroadcastAt(a, b, bindings), expected) << x << " " << y;
        }
      }
    }
  }
}

TEST(Broadcast, AlignsTrailingDims) {
  const Dim n = Dim::Symbol("n");
  const Dim m = Dim::Symbol("m");
  Rules rules({"op", Message()});
  const TensorType type = {
      DType::kU8, Must(Broadcast(rules, "a", {n, 1, n}, "b", {2, m, m, 5}))};
  EXPECT_EQ(type.ToString(), "u8[2,broadcast(n,m),m,5]");
  SJ_EXPECT_ERROR(Broadcast(rules, "a", {n, 3}, "b", {4}), kShapeError,
                  "a dim 1 (3) and b dim 0 (4)");
}

}  // namespace
}  // namespace sj
