// What every kernel builds on, with no header from any toolchain.
//
// Everything under common/ is C++17 that the host compiler, clang, NVRTC and
// hiprtc all accept.

#ifndef SHAPEJIT_TEMPLATES_COMMON_BASE_H_
#define SHAPEJIT_TEMPLATES_COMMON_BASE_H_

#if defined(__CUDACC_RTC__)
#define SJ_INLINE __device__ __forceinline__
#define SJ_OUTLINE __device__ __noinline__
#elif defined(__HIP__)
#define SJ_INLINE __attribute__((device, always_inline)) inline
#define SJ_OUTLINE __attribute__((device, noinline))
#else
#define SJ_INLINE __attribute__((always_inline)) inline
#define SJ_OUTLINE __attribute__((noinline))
#endif

namespace sj::kernel {

// The same types as in <cstdint> on 64-bit Linux.
// NOLINTBEGIN(google-runtime-int,readability-identifier-naming)
using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned int;
using uint64_t = unsigned long;
// NOLINTEND(google-runtime-int,readability-identifier-naming)

constexpr int64_t kInt32Max = 0x7fffffff;
constexpr int64_t kInt64Max = 0x7fffffffffffffff;
constexpr int kMaxRank = 8;

// The most threads in a GPU block.
constexpr int kBlockThreads = 256;
// The widest access that a GPU thread makes.
constexpr int kPackBytes = 16;
// So many narrow floats fill it.
constexpr int kRunLength = 8;

template <typename A, typename B>
constexpr bool kSame = false;
template <typename A>
inline constexpr bool kSame<A, A> = true;

template <bool kFirst, typename A, typename B>
struct Choice {
  using Type = A;
};
template <typename A, typename B>
struct Choice<false, A, B> {
  using Type = B;
};
template <bool kFirst, typename A, typename B>
using Choose = typename Choice<kFirst, A, B>::Type;

template <typename... Types>
struct List {
  static constexpr int kSize = sizeof...(Types);
};

template <typename Types, int kIndex>
struct ListItem;
template <typename First, typename... Rest, int kIndex>
struct ListItem<List<First, Rest...>, kIndex>
    : ListItem<List<Rest...>, kIndex - 1> {};
template <typename First, typename... Rest>
struct ListItem<List<First, Rest...>, 0> {
  using Type = First;
};
template <typename Types, int kIndex>
using At = typename ListItem<Types, kIndex>::Type;

template <int... kIndex>
struct Indices {};
template <int kCount, int... kIndex>
struct IndexBuilder : IndexBuilder<kCount - 1, kCount - 1, kIndex...> {};
template <int... kIndex>
struct IndexBuilder<0, kIndex...> {
  using Type = Indices<kIndex...>;
};
template <int kCount>
using IndicesBelow = typename IndexBuilder<kCount>::Type;

template <typename To, typename From>
SJ_INLINE To BitCast(From from) {
  static_assert(sizeof(To) == sizeof(From));
#if defined(__CUDACC_RTC__)
  To to;
  memcpy(&to, &from, sizeof(to));
  return to;
#else
  return __builtin_bit_cast(To, from);
#endif
}

template <typename T>
SJ_INLINE constexpr T Min(T a, T b) {
  return b < a ? b : a;
}

template <typename T>
SJ_INLINE constexpr T Max(T a, T b) {
  return a < b ? b : a;
}

// For `a` >= 0 and `b` > 0.
template <typename T>
SJ_INLINE constexpr T CeilDiv(T a, T b) {
  return a / b + (a % b != 0 ? 1 : 0);
}

// What a plan has proved about one launch argument. The argument is passed all
// the same, so the kernel that knows nothing can stand in for any other.
template <int64_t kMin = -kInt64Max, int64_t kMax = kInt64Max,
          int64_t kDivisor = 1>
struct Fact {
  static SJ_INLINE int64_t Of(int64_t value) {
#if defined(__clang__) || defined(__CUDACC_RTC__)
    __builtin_assume(value >= kMin);
    __builtin_assume(value <= kMax);
#endif
    // Spelled as arithmetic, the divisor reaches more of the optimiser.
    constexpr int64_t kLowBit = kDivisor & -kDivisor;
    return kMin == kMax ? kMin : value & -kLowBit;
  }
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_BASE_H_
