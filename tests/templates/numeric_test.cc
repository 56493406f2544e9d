#include "templates/common/numeric.h"

#include <cmath>
#include <limits>

#include "gtest/gtest.h"

namespace sj::kernel {
namespace {

// A 16-bit float by its definition in IEEE 754.
template <typename T, int kFractionBits>
struct Format {
  using Type = T;
  static constexpr int kInfinity = 0x7fff >> kFractionBits << kFractionBits;

  // Continues past the largest finite value, as rounding does.
  static double Magnitude(int bits) {
    constexpr int kBias = kInfinity >> (kFractionBits + 1);
    const int exponent = bits >> kFractionBits;
    const int fraction = bits % (1 << kFractionBits);
    return std::ldexp(fraction + (exponent > 0 ? 1 << kFractionBits : 0),
                      Max(exponent, 1) - kBias - kFractionBits);
  }

  template <typename From>
  static int Round(From value) {
    return static_cast<int>(Convert<T>(value));
  }
};

template <typename F>
class NarrowFloat : public testing::Test {};
using Formats = testing::Types<Format<Half, 10>, Format<BFloat16, 7>>;
TYPED_TEST_SUITE(NarrowFloat, Formats);

TYPED_TEST(NarrowFloat, EveryValueWidensExactlyAndComesBack) {
  using F = TypeParam;
  for (int bits = 0; bits <= 0xffff; ++bits) {
    const float wide = Widen(static_cast<typename F::Type>(bits));
    const int magnitude = bits & 0x7fff;
    if (magnitude > F::kInfinity) {
      ASSERT_TRUE(std::isnan(wide)) << bits;
      ASSERT_GT(F::Round(wide) & 0x7fff, F::kInfinity) << bits;
      continue;
    }
    ASSERT_EQ(std::abs(wide),
              magnitude == F::kInfinity ? HUGE_VAL : F::Magnitude(magnitude));
    ASSERT_EQ(std::signbit(wide), bits >= 0x8000);
    ASSERT_EQ(F::Round(wide), bits);
  }
}

// Rounding twice goes wrong just beside the midpoint of two neighbours.
TYPED_TEST(NarrowFloat, RoundsOnceAtEveryMidpoint) {
  using F = TypeParam;
  for (int low = 0; low < F::kInfinity; ++low) {
    const auto rounds_once = [low](auto below, auto middle, auto above) {
      return F::Round(below) == low && F::Round(middle) == low + low % 2 &&
             F::Round(above) == low + 1 && F::Round(-below) == low + 0x8000 &&
             F::Round(-above) == low + 0x8001;
    };
    const double middle = (F::Magnitude(low) + F::Magnitude(low + 1)) / 2;
    const auto single = static_cast<float>(middle);
    ASSERT_TRUE(rounds_once(std::nextafter(middle, 0), middle,
                            std::nextafter(middle, HUGE_VAL)))
        << middle;
    ASSERT_TRUE(rounds_once(std::nextafter(single, 0.0F), single,
                            std::nextafter(single, HUGE_VALF)))
        << middle;
    if (middle >= 0x1p63 || middle != std::floor(middle)) continue;
    const auto whole = static_cast<int64_t>(middle);
    ASSERT_TRUE(rounds_once(whole - 1, whole, whole + 1)) << whole;
    if (middle >= 0x1p31) continue;
    const auto narrow = static_cast<int32_t>(middle);
    ASSERT_TRUE(rounds_once(narrow - 1, narrow, narrow + 1)) << narrow;
  }
}

TYPED_TEST(NarrowFloat, HandlesWhatAFloatCannotHold) {
  using F = TypeParam;
  EXPECT_EQ(F::Round(1e300), F::kInfinity);
  EXPECT_EQ(F::Round(-1e-300), 0x8000);
  EXPECT_GT(F::Round(BitCast<float>(0x7f800001U)), F::kInfinity);
}

TEST(Convert, FloatsTruncateAndSaturateToIntegers) {
  EXPECT_EQ(Convert<int32_t>(-2.9F), -2);
  EXPECT_EQ(Convert<int32_t>(0x1p31F), std::numeric_limits<int32_t>::max());
  EXPECT_EQ(Convert<int64_t>(-1e300), std::numeric_limits<int64_t>::min());
  EXPECT_EQ(Convert<uint8_t>(-1.0), 0);
  EXPECT_EQ(Convert<uint8_t>(300.0), 255);
  EXPECT_EQ(Convert<int16_t>(std::nan("")), 0);
}

TEST(Convert, AnythingButZeroIsTrue) {
  EXPECT_EQ(Convert<int32_t>(Bool{200}), 1);
  EXPECT_EQ(Convert<Bool>(256), Bool{1});
  EXPECT_EQ(Convert<Bool>(std::nan("")), Bool{1});
  EXPECT_EQ(Convert<Bool>(Half{0x8000}), Bool{0});
}

TEST(IntegerArithmetic, Wraps) {
  EXPECT_EQ(Add(kInt64Max, int64_t{1}), std::numeric_limits<int64_t>::min());
  EXPECT_EQ(Multiply(0x10000, 0x10001), 0x10000);
  EXPECT_EQ(Convert<int8_t>(200), -56);
}

}  // namespace
}  // namespace sj::kernel
