// Sines and cosines of any finite angle.

#ifndef SHAPEJIT_TEMPLATES_COMMON_SINE_H_
#define SHAPEJIT_TEMPLATES_COMMON_SINE_H_

#include "templates/common/math.h"
#include "templates/common/numeric.h"
#include "templates/common/polynomial.h"

namespace sj::kernel {
namespace angles {

// An angle of quarters * pi/2 + rest, with the rest within about pi/4 of 0.
struct Reduced {
  int32_t quarters;  // Only the two lowest bits count.
  double rest;
};

constexpr double kNear = 0x1p20;

// For an angle from 0 to kNear. The first three parts of pi/2 have 33 bits, so
// their products are exact.
template <typename T>
SJ_INLINE Reduced ReduceNear(double angle) {
  constexpr double kRounder = 0x1.8p52;
  const double rounded = angle * 0.63661977236758134308 + kRounder;
  const double count = rounded - kRounder;
  double rest = angle - count * 0x1.921fb544p+0;
  if constexpr (kSame<T, float>) {
    rest -= count * 0x1.0b4611a626331p-34;
  } else {
    rest -= count * 0x1.0b4611a6p-34;
    rest -= count * 0x1.3198a2ep-69;
    rest -= count * 0x1.b839a252049c1p-104;
  }
  return {static_cast<int32_t>(BitCast<uint64_t>(rounded)), rest};
}

SJ_INLINE uint64_t HighProduct(uint64_t a, uint64_t b) {
  constexpr uint64_t kLow = 0xffffffff;
  const uint64_t first =
      (a >> 32) * (b & kLow) + ((a & kLow) * (b & kLow) >> 32);
  const uint64_t second = (a & kLow) * (b >> 32) + (first & kLow);
  return (a >> 32) * (b >> 32) + (first >> 32) + (second >> 32);
}

// For a finite angle from kNear up, by Payne and Hanek's method: of the digits
// of 2/pi, the first only add whole turns, and the next 192 are enough.
SJ_INLINE Reduced ReduceFar(double angle) {
  // The whole part, and then the fraction.
  static constexpr uint64_t kTwoOverPi[] = {0,
                                            0xa2f9836e4e441529,
                                            0xfc2757d1f534ddc0,
                                            0xdb6295993c439041,
                                            0xfe5163abdebbc561,
                                            0xb7246e3a424dd2e0,
                                            0x06492eea09d1921c,
                                            0xfe1deb1cb129a73e,
                                            0xe88235f52ebb4484,
                                            0xe99c7026b45f7e41,
                                            0x3991d639835339f4,
                                            0x9c845f8bbdf9283b,
                                            0x1ff897ffde05980f,
                                            0xef2f118b5a0a6d1f,
                                            0x6d367ecf27cb09b7,
                                            0x4f463f669e5fea2d,
                                            0x7527bac7ebe5f17b,
                                            0x3d0739f78a5292ea,
                                            0x6bfb5fb11f8d5d08,
                                            0x56033046fc7b6bab};
  constexpr uint64_t kHiddenBit = uint64_t{1} << 52;
  const auto bits = BitCast<uint64_t>(angle);
  const uint64_t significand = bits % kHiddenBit + kHiddenBit;
  const int first_digit = static_cast<int>(bits >> 52) - 1075 + 62;
  const auto digits = [&](int word) {
    const uint64_t* const at = kTwoOverPi + first_digit / 64 + word;
    return at[0] << first_digit % 64 | at[1] >> 1 >> (63 - first_digit % 64);
  };
  // The angle in turns, modulo 1, in units of 2^-128.
  const uint64_t carried = HighProduct(significand, digits(2));
  const uint64_t low = significand * digits(1) + carried;
  const uint64_t high = significand * digits(0) +
                        HighProduct(significand, digits(1)) +
                        (low < carried ? 1 : 0);
  // All ones if the next quarter turn is the nearer.
  const uint64_t up = 0 - (high >> 61 & 1);
  const double distance = (static_cast<double>((high << 2 | low >> 62) ^ up) +
                           static_cast<double>((low << 2) ^ up) * 0x1p-64) *
                          (0x1p-64 * 1.57079632679489661923);
  return {static_cast<int32_t>((high >> 62) - up),
          up != 0 ? -distance : distance};
}

// By Taylor's series.
template <typename T>
SJ_INLINE T SineOf(int32_t quarters, T rest) {
  const T square = rest * rest;
  T odd = 0;
  T even = 0;
  if constexpr (kSame<T, float>) {
    odd = Polynomial(square, -1.0 / 6, 1.0 / 120, -1.0 / 5040, 1.0 / 362880);
    even = Polynomial(square, 1, -0.5, 1.0 / 24, -1.0 / 720, 1.0 / 40320,
                      -1.0 / 3628800);
  } else {
    odd = Polynomial(square, -1.0 / 6, 1.0 / 120, -1.0 / 5040, 1.0 / 362880,
                     -1.0 / 39916800, 1.0 / 6227020800, -1.0 / 1307674368000,
                     1.0 / 355687428096000);
    even = Polynomial(square, 1, -0.5, 1.0 / 24, -1.0 / 720, 1.0 / 40320,
                      -1.0 / 3628800, 1.0 / 479001600, -1.0 / 87178291200,
                      1.0 / 20922789888000);
  }
  const T value =
      (quarters & 1) != 0 ? even : MultiplyAdd(odd * square, rest, rest);
  return (quarters & 2) != 0 ? -value : value;
}

// The sine of an angle that is kQuarters quarter turns ahead, for 0 or 1.
template <int kQuarters>
struct Wave {
  template <typename T>
  static SJ_INLINE T Apply(T x) {
    int missed = 0;
    const T quick = Try(missed, x);
    return missed == 0 ? quick : Far(x);
  }

  template <typename T>
  static SJ_INLINE T Try(int& missed, T x) {
    missed |= static_cast<int>(!(Abs(x) < static_cast<T>(kNear)));
    return Finish(x, ReduceNear<T>(Abs(x)));
  }

 private:
  template <typename T>
  static SJ_OUTLINE T Far(T x) {
    return Abs(x) < Highest<T>() ? Finish(x, ReduceFar(Abs(x))) : x * 0;
  }

  // `magnitude` is that of `x`.
  template <typename T>
  static SJ_INLINE T Finish(T x, Reduced magnitude) {
    const T value = SineOf((magnitude.quarters & 3) + kQuarters,
                           static_cast<T>(magnitude.rest));
    return kQuarters == 0 ? value * CopySign(T{1}, x) : value;
  }
};

}  // namespace angles

using Sine = angles::Wave<0>;
using Cosine = angles::Wave<1>;

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_SINE_H_
