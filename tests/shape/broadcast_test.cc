#include "shape/broadcast.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "shape/form_limits.h"
#include "tests/support/matchers.h"
#include "tests/support/random.h"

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

// The length of x[first:first+width:step], if x has `size` elements.
Dim Window(const Dim& size, int64_t first, int64_t width, int64_t step = 1) {
  return CeilDiv(Max(Min(size - first, width), 0), step);
}

TEST(Broadcast, OfManyWindowsOfOneDimStaysSmallInAnyOrder) {
  const Dim n = Dim::Symbol("n");
  for (const auto& [width, step] : {std::pair(1, 1), {3, 1}, {6, 2}}) {
    for (const int64_t stride : {1, 63, 37}) {
      Rules rules({"op", Message()});
      Shape sum = {Window(n, 0, width, step)};
      for (int64_t t = 1; t < 64; ++t) {
        const Dim next = Window(n, t * stride % 64, width, step);
        sum = Must(Broadcast(rules, "a", sum, "b", {next}));
      }
      EXPECT_TRUE(IsWithin(sum.front(), {.factors = 12})) << sum[0].ToString();
    }
  }
}

TEST(Broadcast, OfManySizesHasTheValueAndTheErrorsOfOneAtATime) {
  Random random(3);
  const Dim n = Dim::Symbol("n");
  for (int trial = 0; trial < 100; ++trial) {
    const int64_t width = random.Between(1, 3);
    const int64_t least = random.Between(0, 1);
    std::vector<Dim> sizes(6);
    for (Dim& size : sizes) {
      size = Max(Window(n, random.Between(0, 5), random.OneIn(4) ? 1 : width),
                 least);
    }
    Rules rules({"op", Message()});
    Shape sum = {1};
    for (const Dim& size : sizes) {
      sum = Must(Broadcast(rules, "a", sum, "b", {size}));
    }
    const std::vector<Guard> guards = std::move(rules).TakeGuards();
    for (int64_t value = 0; value < 10; ++value) {
      const Bindings bindings = {{n.symbol()->id, value}};
      int64_t expected = 1;
      for (const Dim& size : sizes) {
        const int64_t own = size.Bind(bindings).offset();
        if (expected == 1) expected = own;
        if (own != 1 && own != expected) expected = -1;
      }
      const bool passes = std::ranges::all_of(guards, [&](const Guard& guard) {
        return guard.condition.Bind(bindings).IsProved();
      });
      ASSERT_EQ(passes ? sum[0].Bind(bindings).offset() : -1, expected)
          << sum[0].ToString() << " at " << value;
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
