#include "templates/common/log.h"

#include <cmath>
#include <limits>
#include <random>

#include "gtest/gtest.h"

namespace sj::kernel {
namespace {

template <typename T>
void ExpectLogWithinTwoUlps() {
  std::mt19937_64 generator(1);
  for (int i = 0; i < 200'000; ++i) {
    // Any positive bits, and as many near 1, where the result cancels.
    const T x = i % 2 == 0
                    ? std::abs(BitCast<T>(
                          static_cast<Unsigned<sizeof(T)>>(generator())))
                    : std::uniform_real_distribution<T>(0.25, 4)(generator);
    if (!std::isfinite(x) || x == 0) continue;
    const long double exact = std::log(static_cast<long double>(x));
    const T size = std::abs(static_cast<T>(exact));
    ASSERT_LE(std::abs(NaturalLog(x) - exact),
              2 * (std::nextafter(size, Highest<T>()) - size))
        << x;
  }
  EXPECT_EQ(NaturalLog(T{1}), 0);
  EXPECT_EQ(NaturalLog(T{0}), Lowest<T>());
  EXPECT_EQ(NaturalLog(-T{0}), Lowest<T>());
  EXPECT_EQ(NaturalLog(Highest<T>()), Highest<T>());
  for (const T x : {T{-1}, Lowest<T>(), std::numeric_limits<T>::quiet_NaN()}) {
    EXPECT_TRUE(std::isnan(NaturalLog(x))) << x;
  }
}

TEST(NaturalLog, IsWithinTwoUlpsForFloats) { ExpectLogWithinTwoUlps<float>(); }
TEST(NaturalLog, IsWithinTwoUlpsForDoubles) {
  ExpectLogWithinTwoUlps<double>();
}

}  // namespace
}  // namespace sj::kernel
