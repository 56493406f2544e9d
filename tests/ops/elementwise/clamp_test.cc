#include "tests/ops/harness/expect.h"

namespace shapejit::conformance {
namespace {

TEST(Clamp, BoundsEitherSideOrBoth) {
  const Array x = Vector(kF32, {-kInf, -1, 3, 9, kNan});
  const Case both = {
      {"clamp", {{"input", x}, {"min", 0.5}, {"max", int64_t{6}}}},
      Vector(kF32, {0.5, 0.5, 3, 6, kNan})};
  ExpectEager(both);
  ExpectInPlace(both, "input");
  ExpectEager({{"clamp", {{"input", x}, {"max", 2.0}}},
               Vector(kF32, {-kInf, -1, 2, 2, kNan})});
}

TEST(Clamp, NewBoundsNeedNoNewKernel) {
  const auto expect_within = [](int64_t bound) {
    ExpectEager({{"clamp",
                  {{"input", Vector(kI32, {-9, 0, 9})},
                   {"min", -bound},
                   {"max", bound}}},
                 Vector(kI32, {-1.0L * bound, 0, 1.0L * bound})});
  };
  expect_within(1);
  const int64_t loaded = KernelsLoaded();
  expect_within(2);
  EXPECT_EQ(KernelsLoaded(), loaded);
}

TEST(Clamp, BroadcastsAndPromotesItsBounds) {
  ExpectEager({{"clamp",
                {{"input", Vector(kI8, {-4, 9})},
                 {"min", Array(kI32, {2, 1}, {0, 300})},
                 {"max", int64_t{200}}}},
               {kI32, {2, 2}, {0, 9, 200, 200}}});
}

TEST(Clamp, NeedsABound) {
  ExpectRefused({"clamp", {{"input", Vector(kF32, {1})}}}, SJ_ERROR_VALUE,
                {"clamp", "min or max"});
}

}  // namespace
}  // namespace shapejit::conformance
