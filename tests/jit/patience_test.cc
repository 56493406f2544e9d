#include "jit/patience.h"

#include <chrono>

#include "gtest/gtest.h"

namespace sj {
namespace {

using std::chrono::milliseconds;

constexpr Patience::Clock::time_point kStart(std::chrono::hours(1));

TEST(Patience, KeepsWhatAWaitLeftButNeverMoreThanItBeganWith) {
  Patience patience;
  EXPECT_EQ(patience.Left(kStart), Patience::kFull);
  patience.Keep(kStart + milliseconds(300), kStart);
  EXPECT_EQ(patience.Left(kStart + std::chrono::minutes(1)), milliseconds(300));
  patience.Keep(kStart + 2 * Patience::kFull, kStart);
  EXPECT_EQ(patience.Left(kStart), Patience::kFull);
}

TEST(Patience, ComesBackOnlyAfterARest) {
  Patience patience;
  patience.Keep(kStart - milliseconds(5), kStart);
  EXPECT_EQ(patience.Left(kStart + Patience::kRest / 2).count(), 0);
  EXPECT_EQ(patience.Left(kStart + Patience::kRest), Patience::kFull);
}

}  // namespace
}  // namespace sj
