// The transcendental functions, against the C library's in long double.

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <vector>

#include "gtest/gtest.h"
#include "templates/common/erf.h"
#include "templates/common/exp.h"
#include "templates/common/pow.h"
#include "templates/common/sigmoid.h"
#include "templates/common/sine.h"
#include "tests/support/random.h"

namespace sj::kernel {
namespace {

using Precise = long double;

// How far `actual` is from `exact`, in last places of a T as large as `scale`.
// NaN, infinities and the sign of a zero must be just right.
template <typename T>
Precise UlpsOff(T actual, Precise exact, Precise scale) {
  using Limits = std::numeric_limits<T>;
  const auto rounded = static_cast<T>(exact);
  if (std::isnan(exact) && std::isnan(actual)) return 0;
  if (std::signbit(actual) != std::signbit(exact)) return Limits::infinity();
  if (!std::isfinite(rounded) || !std::isfinite(actual) || scale == 0) {
    return actual == rounded ? 0 : Limits::infinity();
  }
  const int exponent = std::max(std::ilogb(scale), Limits::min_exponent - 1);
  return std::ldexp(std::abs(actual - exact), Limits::digits - 1 - exponent);
}

template <typename T>
std::vector<T> SpecialArguments() {
  using Limits = std::numeric_limits<T>;
  const T last_odd = 2 / Limits::epsilon() - 1;
  std::vector<T> values;
  for (const T x : {T{0}, Limits::denorm_min(), Limits::min(), T{0.5},
                    std::nextafter(T{1}, T{0}), T{1},
                    std::nextafter(T{1}, T{2}), T{2}, T{3}, last_odd,
                    Limits::max(), Limits::infinity(), Limits::quiet_NaN()}) {
    values.insert(values.end(), {x, -x});
  }
  return values;
}

template <typename T>
T AnyBits(Random& random) {
  return BitCast<T>(static_cast<Unsigned<sizeof(T)>>(random.Bits()));
}

// From -1 to 1.
double SignedFraction(Random& random) {
  return static_cast<double>(static_cast<int64_t>(random.Bits())) * 0x1p-63;
}

// Most are where the functions bend, overflow and underflow.
template <typename T>
std::vector<T> SampleArguments() {
  std::vector<T> values = SpecialArguments<T>();
  Random random(1);
  for (int i = 0; i < 2000; ++i) {
    values.push_back(AnyBits<T>(random));
    for (const double limit : {0.1, 1.0, 7.0, 20.0, 110.0, 760.0}) {
      values.push_back(static_cast<T>(limit * SignedFraction(random)));
    }
  }
  return values;
}

enum class UlpsOf : uint8_t { kResult, kArgument };

template <typename T>
void ExpectWithin(double ulps, T (*function)(T), Precise (*reference)(Precise),
                  UlpsOf scale = UlpsOf::kResult) {
  for (const T x : SampleArguments<T>()) {
    const Precise exact = reference(x);
    ASSERT_LE(UlpsOff(function(x), exact, scale == UlpsOf::kResult ? exact : x),
              ulps)
        << "at " << x << ": " << function(x) << " for " << exact;
  }
}

Precise PreciseSigmoid(Precise x) { return 1 / (1 + std::exp(-x)); }

template <typename T>
class Functions : public testing::Test {};
using FloatAndDouble = testing::Types<float, double>;
TYPED_TEST_SUITE(Functions, FloatAndDouble, );

TYPED_TEST(Functions, Exp) {
  using T = TypeParam;
  ExpectWithin<T>(
      1.5, [](T x) { return Exp(x); }, [](Precise x) { return std::exp(x); });
  EXPECT_EQ(Exp(T{0}), 1);
}

TYPED_TEST(Functions, ExpOfNonPositive) {
  using T = TypeParam;
  for (const T x : SampleArguments<T>()) {
    if (x > 0) continue;
    const T result = ExpOfNonPositive(x);
    const T flushed = Exp(x) < std::numeric_limits<T>::min() ? 0 : Exp(x);
    ASSERT_TRUE(IsNan(x) ? IsNan(result)
                         : result == Exp(x) || result == flushed)
        << x;
  }
}

TYPED_TEST(Functions, Erf) {
  using T = TypeParam;
  ExpectWithin<T>(
      5, [](T x) { return Erf(x); }, [](Precise x) { return std::erf(x); });
  EXPECT_EQ(Erf(Highest<T>()), 1);
  EXPECT_EQ(Erf(Lowest<T>()), -1);
}

TYPED_TEST(Functions, Tanh) {
  using T = TypeParam;
  ExpectWithin<T>(
      3, [](T x) { return Tanh(x); }, [](Precise x) { return std::tanh(x); });
  EXPECT_EQ(Tanh(Highest<T>()), 1);
  EXPECT_EQ(Tanh(Lowest<T>()), -1);
}

TYPED_TEST(Functions, TimesSigmoid) {
  using T = TypeParam;
  ExpectWithin<T>(3, [](T x) { return TimesSigmoid(T{1}, x); }, PreciseSigmoid);
  ExpectWithin<T>(
      4, [](T x) { return TimesSigmoid(x, x); },
      [](Precise x) { return x * PreciseSigmoid(x); });
}

TYPED_TEST(Functions, Gelu) {
  using T = TypeParam;
  ExpectWithin<T>(
      2, [](T x) { return Gelu(x); },
      [](Precise x) { return x * std::erfc(-x / std::sqrt(2.0L)) / 2; },
      UlpsOf::kArgument);
  ExpectWithin<T>(
      2, [](T x) { return TanhGelu(x); },
      [](Precise x) {
        const Precise scale = std::sqrt(8 / std::numbers::pi_v<Precise>);
        return x * PreciseSigmoid(scale * (x + 0.044715L * x * x * x));
      },
      UlpsOf::kArgument);
}

TYPED_TEST(Functions, SineAndCosine) {
  using T = TypeParam;
  std::vector<T> angles = SampleArguments<T>();
  // The hardest are next to multiples of pi/2. No double is nearer than this.
  angles.push_back(static_cast<T>(
      std::ldexp(6381956970095103.0L, sizeof(T) == 8 ? 797 : 0)));
  for (int64_t count = 1; count < 1 << 24; count += 1 + count / 500) {
    angles.push_back(static_cast<T>(count * std::numbers::pi_v<Precise> / 2));
  }
  for (const T x : angles) {
    const Precise sine = std::sin(Precise{x});
    const Precise cosine = std::cos(Precise{x});
    ASSERT_LE(UlpsOff(Sine::Apply(x), sine, sine), 3) << x;
    ASSERT_LE(UlpsOff(Cosine::Apply(x), cosine, cosine), 3) << x;
  }
}

TYPED_TEST(Functions, Pow) {
  using T = TypeParam;
  const auto error = [](T x, T y) {
    const Precise exact = std::pow(Precise{x}, Precise{y});
    return UlpsOff(Pow(x, y), exact, exact);
  };
  for (const T x : SpecialArguments<T>()) {
    for (const T y : SpecialArguments<T>()) {
      EXPECT_LE(error(x, y), 1) << x << " to the " << y;
    }
  }
  Random random(2);
  const T widest = -std::log(std::numeric_limits<T>::denorm_min());
  for (const T x : SampleArguments<T>()) {
    // The results range from underflow to overflow.
    const T any = widest * SignedFraction(random) / std::log(std::abs(x));
    const T y = x < 0 ? std::round(any) : any;
    ASSERT_LE(error(x, y), 1) << x << " to the " << y;
  }
}

TYPED_TEST(Functions, PowIsExactWhereItCanBe) {
  using T = TypeParam;
  constexpr int64_t kExact = int64_t{1} << (std::numeric_limits<T>::digits - 1);
  for (int64_t whole = 2; whole < 100; ++whole) {
    const auto base = static_cast<T>(whole);
    T exponent = 1;
    for (int64_t power = whole; power < kExact; power *= whole) {
      ASSERT_EQ(Pow(base, exponent++), static_cast<T>(power));
    }
    ASSERT_EQ(Pow(base * base, T{0.5}), base);
  }
}

}  // namespace
}  // namespace sj::kernel
