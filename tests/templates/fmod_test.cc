#include "templates/common/fmod.h"

#include <array>
#include <cmath>
#include <limits>

#include "gtest/gtest.h"
#include "tests/support/random.h"

namespace sj::kernel {
namespace {

template <typename T>
testing::AssertionResult MatchesLibc(T a, T b) {
  const T expected = std::fmod(a, b);
  const T actual = Fmod::Apply(a, b);
  using Bits = Unsigned<sizeof(T)>;
  if (std::isnan(expected) ? std::isnan(actual)
                           : BitCast<Bits>(actual) == BitCast<Bits>(expected)) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure()
         << "fmod(" << a << ", " << b << ") gave " << actual;
}

template <typename T>
class FloatFmod : public testing::Test {};
using Floats = testing::Types<float, double>;
TYPED_TEST_SUITE(FloatFmod, Floats);

TYPED_TEST(FloatFmod, MatchesLibcOnSpecialValues) {
  using Limits = std::numeric_limits<TypeParam>;
  const std::array<TypeParam, 9> values = {0,
                                           1,
                                           3,
                                           Limits::denorm_min(),
                                           Limits::min(),
                                           Limits::max(),
                                           Limits::max() / 3,
                                           Limits::infinity(),
                                           Limits::quiet_NaN()};
  for (const TypeParam a : values) {
    for (const TypeParam b : values) {
      EXPECT_TRUE(MatchesLibc(a, b));
      EXPECT_TRUE(MatchesLibc(-a, b));
      EXPECT_TRUE(MatchesLibc(a, -b));
    }
  }
}

TYPED_TEST(FloatFmod, MatchesLibcOnRandomBitsAndNearMultiples) {
  using T = TypeParam;
  Random random(7);
  const auto any = [&] {
    return BitCast<T>(static_cast<Unsigned<sizeof(T)>>(random.Bits()));
  };
  for (int i = 0; i < 50000; ++i) {
    const T b = any();
    ASSERT_TRUE(MatchesLibc(any(), b));
    const int64_t shift = random.Between(4, 63);
    const T multiple = b * static_cast<T>(random.Bits() >> shift);
    ASSERT_TRUE(MatchesLibc(multiple, b));
    ASSERT_TRUE(MatchesLibc(std::nextafter(multiple, T{0}), b));
    ASSERT_TRUE(MatchesLibc(std::nextafter(multiple, 2 * multiple), b));
  }
}

template <typename T>
class IntegerFmod : public testing::Test {};
using Integers = testing::Types<uint8_t, int8_t, int16_t, int32_t, int64_t>;
TYPED_TEST_SUITE(IntegerFmod, Integers);

TYPED_TEST(IntegerFmod, BothPathsMatchTheRemainder) {
  using T = TypeParam;
  constexpr std::array<T, 5> kEdges = {0, 1, static_cast<T>(-1),
                                       std::numeric_limits<T>::min(),
                                       std::numeric_limits<T>::max()};
  Random random(8);
  const auto any = [&] {
    if (random.OneIn(8)) return random.Pick(kEdges);
    const int64_t shift = random.Between(64 - 8 * sizeof(T), 63);
    return static_cast<T>(static_cast<int64_t>(random.Bits()) >> shift);
  };
  int quick = 0;
  for (int i = 0; i < 50000; ++i) {
    const T a = any();
    const T b = any();
    if (b == 0) continue;  // Operators refuse it beforehand.
    const auto expected = static_cast<T>(static_cast<__int128_t>(a) % b);
    ASSERT_EQ(Fmod::Apply(a, b), expected) << +a << " % " << +b;
    int missed = 0;
    const T tried = Fmod::Try(missed, a, b);
    if (missed != 0) continue;
    ++quick;
    ASSERT_EQ(tried, expected) << +a << " % " << +b;
  }
  EXPECT_GT(quick, 25000);
}

}  // namespace
}  // namespace sj::kernel
