// Integer division, for which no vector unit has an instruction. Operators
// refuse a divisor of 0 beforehand; here it only does not trap.

#ifndef SHAPEJIT_TEMPLATES_COMMON_INTEGER_DIVISION_H_
#define SHAPEJIT_TEMPLATES_COMMON_INTEGER_DIVISION_H_

#include "templates/common/math.h"
#include "templates/common/numeric.h"

namespace sj::kernel {

// The quotient is rounded toward zero. That of the lowest integer by -1 wraps.
template <typename T>
struct Divided {
  T quotient;
  T remainder;
};

template <typename T>
SJ_INLINE T NegatedIf(bool negate, T x) {
  return negate ? static_cast<T>(-static_cast<uint64_t>(x)) : x;
}

template <typename T>
SJ_INLINE Divided<T> DivideIntegers(T a, T b) {
  if (b == 0 || static_cast<int64_t>(b) == -1) return {NegatedIf(true, a), 0};
  return {static_cast<T>(a / b), static_cast<T>(a % b)};
}

// The same in floats. One that holds the integers with bits to spare never
// rounds a quotient up to the next whole number.
template <typename T>
SJ_INLINE Divided<T> TryDivideIntegers(int& missed, T a, T b) {
  if constexpr (sizeof(T) < 8) {
    using Float = Choose<sizeof(T) == 4, double, float>;
    const bool by_minus_one = static_cast<int64_t>(b) == -1;
    const T divisor = b == 0 || by_minus_one ? T{1} : b;
    const auto quotient =
        static_cast<T>(static_cast<Float>(a) / static_cast<Float>(divisor));
    return {NegatedIf(by_minus_one, quotient),
            static_cast<T>(a - quotient * divisor)};
  } else {
    // Near 1.5 * 2^52 a double's bits count in ones, which converts numbers
    // below 2^51 even where there is no instruction for it.
    constexpr double kBias = 0x1.8p52;
    constexpr uint64_t kHalfRange = uint64_t{1} << 51;
    const auto bias = BitCast<uint64_t>(kBias);
    const auto to_integer = [&](double whole) {
      return static_cast<T>(BitCast<uint64_t>(whole + kBias) - bias);
    };
    missed |= static_cast<int>(((a + kHalfRange) | (b + kHalfRange)) >> 52);
    const double x = BitCast<double>(bias + a) - kBias;
    const double y = BitCast<double>(bias + b) - kBias;
    const double quotient = Trunc(x / y);
    return {to_integer(quotient), to_integer(x - quotient * y)};
  }
}

SJ_INLINE uint32_t MultiplyHigh(uint32_t a, uint32_t b) {
  return static_cast<uint64_t>(a) * b >> 32;
}

// From the products of halves, which vector units have.
SJ_INLINE uint64_t MultiplyHigh(uint64_t a, uint64_t b) {
  constexpr uint64_t kLow = 0xffffffff;
  const uint64_t first =
      (a >> 32) * (b & kLow) + ((a & kLow) * (b & kLow) >> 32);
  const uint64_t second = (a & kLow) * (b >> 32) + (first & kLow);
  return (a >> 32) * (b >> 32) + (first >> 32) + (second >> 32);
}

template <typename T>
SJ_INLINE Unsigned<sizeof(T)> UnsignedMagnitude(T x) {
  return NegatedIf(x < 0, x);
}

// The functors below divide an i32 or i64 by a `b` that is the same for every
// element, and so multiply instead. For an N-bit type, their other arguments
// are
//
//   shift = floor(log2 |b|)    multiplier = floor((2^(N + shift) - 1) / |b|)
//
// The multiplier is too small by at most 1. Times n + 1, for an n of up to
// 2^(N-1), that takes (n + 1) / |b| down by more than 0 and at most 1 / |b|,
// which leaves the whole part of n / |b|.
template <typename T>
SJ_INLINE T DivideMagnitude(Unsigned<sizeof(T)> n, T multiplier, T shift) {
  using Bits = Unsigned<sizeof(T)>;
  return MultiplyHigh(n + 1, static_cast<Bits>(multiplier)) >> shift;
}

struct TruncatedQuotientByScalar {
  template <typename T>
  static SJ_INLINE T Apply(T a, T b, T multiplier, T shift) {
    return NegatedIf((a ^ b) < 0,
                     DivideMagnitude(UnsignedMagnitude(a), multiplier, shift));
  }
};

struct FlooredQuotientByScalar {
  template <typename T>
  static SJ_INLINE T Apply(T a, T b, T multiplier, T shift) {
    // -ceil(n / d) is ~((n - 1) / d).
    const T ones = a != 0 && (a ^ b) < 0 ? -1 : 0;
    return DivideMagnitude(UnsignedMagnitude(a) + ones, multiplier, shift) ^
           ones;
  }
};

struct FmodByScalar {
  template <typename T>
  static SJ_INLINE T Apply(T a, T b, T multiplier, T shift) {
    const auto n = UnsignedMagnitude(a);
    return NegatedIf<T>(a < 0, n - DivideMagnitude(n, multiplier, shift) *
                                       UnsignedMagnitude(b));
  }
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_INTEGER_DIVISION_H_
