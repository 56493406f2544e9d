// The steps of LU factorisation that all devices share.
//
// No update is ever skipped, not even after a zero pivot, so a NaN anywhere in
// a matrix reaches a pivot. Multipliers are quotients: a reciprocal could
// overflow, and would not cancel equal rows exactly.

#ifndef SHAPEJIT_TEMPLATES_COMMON_LU_H_
#define SHAPEJIT_TEMPLATES_COMMON_LU_H_

#include "templates/common/determinant.h"
#include "templates/common/lu_args.h"
#include "templates/common/multiply_add.h"

// Clang would leave a large lambda as a call, and its matrix in memory.
#ifdef __clang__
#define SJ_INLINE_CALL [[clang::always_inline]]
#else
#define SJ_INLINE_CALL
#endif

namespace sj::kernel {

// The order if it is known and is to be unrolled, or else 0.
template <typename Order>
constexpr int kUnrolled = 0;
template <int64_t kOrder>
inline constexpr int kUnrolled<Fact<kOrder, kOrder, 1>> =
    kOrder <= kLuUnrolledOrder ? kOrder : 0;

// What a row is added to another with, to clear `entry`. Under a zero pivot,
// there is nothing but zeros and NaNs.
template <typename V>
SJ_INLINE V Multiplier(V entry, V pivot) {
  return -entry / (pivot == 0 ? V{} + 1 : pivot);
}

// Rows are scaled by powers of two, which is exact, so that elimination neither
// overflows nor divides one row by another to get a subnormal multiplier. Only
// those whose largest element is under 2^-23, or within 2^25 of overflowing,
// need it. V is T, or a vector of those with Exponent one of integers.
template <typename T, typename V = T,
          typename Exponent = Choose<kSame<T, float>, int32_t, int64_t>>
class RowScale {
 public:
  // Takes note of an element.
  SJ_INLINE void Add(V x) {
    const V magnitude = BitCast<V>(BitCast<Exponent>(x) & kMagnitudeBits);
    largest_ = magnitude > largest_ ? magnitude : largest_;
  }

  SJ_INLINE Exponent exponent() const {
    const Exponent own = BitCast<Exponent>(largest_) >> kFractionBits;
    const Exponent up = kLeast - own;
    const Exponent down = kMost - own;
    return up > 0 ? up : down < 0 ? down : Exponent{};
  }
  SJ_INLINE V factor() const {
    return BitCast<V>((exponent() + kBias) << kFractionBits);
  }

 private:
  using Bits = Choose<kSame<T, float>, int32_t, int64_t>;
  static constexpr Bits kMagnitudeBits =
      kSame<T, float> ? kInt32Max : kInt64Max;
  static constexpr int kFractionBits = kSame<T, float> ? 23 : 52;
  static constexpr Bits kBias = kSame<T, float> ? 127 : 1023;
  static constexpr Bits kLeast = kBias - 23;
  static constexpr Bits kMost = kLeast + kBias - 2;

  V largest_ = {};
};

// Calls visit(i) for each i in [first, n). kOrder is `n`, to unroll the loop,
// or else 0.
template <int kOrder, typename Visit>
SJ_INLINE void ForEachFrom(int first, int n, Visit visit) {
  if constexpr (kOrder > 0) {
#pragma unroll
    for (int i = 0; i < kOrder; ++i) {
      if (i >= first) SJ_INLINE_CALL visit(i);
    }
  } else {
    for (int i = first; i < n; ++i) visit(i);
  }
}

// Eliminates with no branch on the data, so V may be a vector that holds one
// element of several matrices. Afterwards, the diagonal's product is the
// determinant. The loop over the rows is unrolled only if kUnrollRows.
template <int kOrder, bool kUnrollRows, typename V>
SJ_INLINE void Eliminate(V* a, int n) {
  constexpr int kRows = kUnrollRows ? kOrder : 0;
  const auto magnitude = [](V x) { return x < 0 ? -x : x; };
  ForEachFrom<kOrder>(0, n, [&](int k) {
    V* top = a + k * n;
    ForEachFrom<kRows>(k + 1, n, [&](int i) {
      V* row = a + i * n;
      const auto larger = magnitude(row[k]) > magnitude(top[k]);
      ForEachFrom<kOrder>(k, n, [&](int j) {
        // Negating one of two rows that change places keeps the determinant.
        const V upper = top[j];
        const V lower = row[j];
        top[j] = larger ? lower : upper;
        row[j] = larger ? -upper : lower;
      });
    });
    ForEachFrom<kRows>(k + 1, n, [&](int i) {
      V* row = a + i * n;
      const V multiplier = Multiplier(row[k], top[k]);
      ForEachFrom<kOrder>(k + 1, n, [&](int j) {
        row[j] = MultiplyAdd(multiplier, top[j], row[j]);
      });
    });
  });
}

template <typename T>
SJ_INLINE void StoreDeterminant(const LuArgs& args, int64_t log_offset,
                                int64_t sign_offset, T sign, T log) {
  if (args.sign != nullptr) {
    static_cast<T*>(args.sign)[sign_offset] = sign;
  } else if (sign < 0) {
    log = BitCast<float>(0x7fc00000U);
  }
  static_cast<T*>(args.log)[log_offset] = log;
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_LU_H_
