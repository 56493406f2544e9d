// The element types, and conversions between them that round once.

#ifndef SHAPEJIT_TEMPLATES_COMMON_NUMERIC_H_
#define SHAPEJIT_TEMPLATES_COMMON_NUMERIC_H_

#include "templates/common/base.h"

#if defined(__clang__) && \
    (defined(__F16C__) || defined(__aarch64__) || defined(__HIP__))
#define SJ_NATIVE_HALF
#endif

namespace sj::kernel {

// Types that exist only in memory. Any byte but 0 is a true Bool.
enum class Bool : uint8_t {};
enum class Half : uint16_t {};
enum class BFloat16 : uint16_t {};

template <typename T>
constexpr bool kIsNarrowFloat = kSame<T, Half> || kSame<T, BFloat16>;
template <typename T>
constexpr bool kIsFloat =
    kIsNarrowFloat<T> || kSame<T, float> || kSame<T, double>;

// The type in which elements of type T are computed.
template <typename T>
using Wide =
    Choose<kIsNarrowFloat<T>, float, Choose<kSame<T, Bool>, uint8_t, T>>;

template <int kBytes>
using Unsigned = Choose<
    kBytes == 1, uint8_t,
    Choose<kBytes == 2, uint16_t, Choose<kBytes == 4, uint32_t, uint64_t>>>;

// The greatest value of an arithmetic type: for floats, infinity.
template <typename T>
SJ_INLINE T Highest() {
  if constexpr (kSame<T, float>) {
    return BitCast<float>(0x7f800000U);
  } else if constexpr (kSame<T, double>) {
    return BitCast<double>(uint64_t{0x7ff} << 52);
  } else {
    constexpr int kSignBits = static_cast<T>(-1) > 0 ? 0 : 1;
    return static_cast<T>(~uint64_t{0} >> (64 - 8 * sizeof(T) + kSignBits));
  }
}

template <typename T>
SJ_INLINE T Lowest() {
  if constexpr (kIsFloat<T>) {
    return -Highest<T>();
  } else {
    return static_cast<T>(~Highest<T>());
  }
}

template <typename T>
SJ_INLINE bool IsNan(T value) {
  return value != value;  // NOLINT(misc-redundant-expression)
}

SJ_INLINE float HalfToFloat(Half half) {
#ifdef SJ_NATIVE_HALF
  return BitCast<_Float16>(half);
#elif defined(__CUDACC_RTC__)
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(static_cast<uint16_t>(half)));
  return value;
#else
  const auto bits = static_cast<uint32_t>(half);
  const uint32_t rest = bits & 0x7fff;
  const auto subnormal = BitCast<uint32_t>(
      static_cast<float>(static_cast<int32_t>(rest)) * 0x1p-24F);
  const uint32_t rebias = rest >= 0x7c00 ? 224U << 23 : 112U << 23;
  const uint32_t magnitude = rest < 0x400 ? subnormal : (rest << 13) + rebias;
  return BitCast<float>(((bits & 0x8000) << 16) | magnitude);
#endif
}

SJ_INLINE Half FloatToHalf(float value) {
#ifdef SJ_NATIVE_HALF
  return BitCast<Half>(static_cast<_Float16>(value));
#elif defined(__CUDACC_RTC__)
  uint16_t bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return static_cast<Half>(bits);
#else
  const auto bits = BitCast<uint32_t>(value);
  const uint32_t rest = bits & 0x7fffffff;
  uint32_t half = (rest - (112U << 23) + 0xfff + ((rest >> 13) & 1)) >> 13;
  if (rest < 113U << 23) {
    // The last place of 0.5 is that of a subnormal half: adding it rounds.
    half = BitCast<uint32_t>(BitCast<float>(rest) + 0.5F) - (126U << 23);
  }
  if (rest >= 143U << 23) half = rest > 0x7f800000 ? 0x7e00 : 0x7c00;
  return static_cast<Half>(((bits >> 16) & 0x8000) | half);
#endif
}

SJ_INLINE BFloat16 FloatToBFloat16(float value) {
#if defined(__CUDACC_RTC__) && __CUDA_ARCH__ >= 800
  uint16_t bits;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return static_cast<BFloat16>(bits);
#else
  const auto bits = BitCast<uint32_t>(value);
  const uint32_t rounded = bits + 0x7fff + ((bits >> 16) & 1);
  return static_cast<BFloat16>((IsNan(value) ? bits | 0x400000 : rounded) >>
                               16);
#endif
}

// Rounds to odd, so that a second rounding to a narrower float gives what a
// single one would have.
template <typename From>
SJ_INLINE float ToStickyFloat(From from) {
  if constexpr (kSame<From, float> || sizeof(From) <= 2) {
    return static_cast<float>(from);
  } else if constexpr (kSame<From, int64_t>) {
    // Folds the bits that a double would lose into one that it keeps.
    const bool huge = from >= int64_t{1} << 53 || from <= -(int64_t{1} << 53);
    const bool loses = huge && (from & 0x7ff) != 0;
    return ToStickyFloat(
        static_cast<double>(loses ? (from & ~int64_t{0x7ff}) | 0x800 : from));
  } else {
    const auto exact = static_cast<double>(from);
    const auto nearest = static_cast<float>(exact);
    if (nearest == exact || IsNan(exact)) return nearest;
    const bool grew = (exact < nearest) == (exact > 0);
    return BitCast<float>((BitCast<uint32_t>(nearest) - (grew ? 1 : 0)) | 1);
  }
}

template <typename T>
SJ_INLINE Wide<T> Widen(T value) {
  if constexpr (kSame<T, Half>) {
    return HalfToFloat(value);
  } else if constexpr (kSame<T, BFloat16>) {
    return BitCast<float>(static_cast<uint32_t>(value) << 16);
  } else if constexpr (kSame<T, Bool>) {
    return value != Bool{} ? 1 : 0;
  } else {
    return value;
  }
}

// Integers wrap. Floats round to nearest even, or become integers by
// truncation, saturating, with NaN as 0.
template <typename To, typename From>
SJ_INLINE To Convert(From from) {
  if constexpr (kSame<To, From>) {
    return from;
  } else if constexpr (!kSame<From, Wide<From>>) {
    return Convert<To>(Widen(from));
  } else if constexpr (kSame<To, Bool>) {
    return static_cast<Bool>(from != From{} ? 1 : 0);
  } else if constexpr (kSame<To, Half>) {
    return FloatToHalf(ToStickyFloat(from));
  } else if constexpr (kSame<To, BFloat16>) {
    return FloatToBFloat16(ToStickyFloat(from));
  } else if constexpr (kIsFloat<From> && !kIsFloat<To> && sizeof(To) <= 2) {
    // The limits are exact, and so this takes fewer steps in a vector.
    const From number = IsNan(from) ? From{} : from;
    const From low = Lowest<To>();
    const From high = Highest<To>();
    const From raised = number > low ? number : low;
    return static_cast<To>(static_cast<int32_t>(raised < high ? raised : high));
  } else if constexpr (kIsFloat<From> && !kIsFloat<To>) {
    if (from >= static_cast<From>(Highest<To>())) return Highest<To>();
    if (from <= static_cast<From>(Lowest<To>())) return Lowest<To>();
    return IsNan(from) ? To{} : static_cast<To>(from);
  } else {
    return static_cast<To>(from);
  }
}

// Integer sums and products wrap, and are never undefined.
template <typename T>
SJ_INLINE T Add(T a, T b) {
  if constexpr (kIsFloat<T>) {
    return a + b;
  } else {
    return static_cast<T>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
  }
}

template <typename T>
SJ_INLINE T Multiply(T a, T b) {
  if constexpr (kIsFloat<T>) {
    return a * b;
  } else {
    return static_cast<T>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
  }
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_NUMERIC_H_
