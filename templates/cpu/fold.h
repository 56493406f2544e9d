// Passes over a row in a buffer, in whole vectors. A row of any length has no
// scalar tail, so the buffer must go on for a vector past its end.

#ifndef SHAPEJIT_TEMPLATES_CPU_FOLD_H_
#define SHAPEJIT_TEMPLATES_CPU_FOLD_H_

#include "templates/common/reductions.h"
#include "templates/cpu/memory.h"

namespace sj::kernel {

template <typename T>
constexpr int kLanesOf = kVectorBytes / sizeof(T);

template <typename T, int kLanes = kLanesOf<T>>
using LanesOf = T __attribute__((ext_vector_type(kLanes)));

template <typename T>
SJ_INLINE LanesOf<T> LoadLanes(const T* from) {
  LanesOf<T> lanes;
  __builtin_memcpy(&lanes, from, sizeof(lanes));
  return lanes;
}

// Reduce::Apply, for vectors.
template <typename Reduce, typename V>
SJ_INLINE V CombineLanes(V a, V b) {
  if constexpr (kSame<Reduce, Sum>) {
    return a + b;
  } else if constexpr (kSame<Reduce, Maximum>) {
    // A lane of all ones is a NaN.
    const auto nan = b != b;  // NOLINT(misc-redundant-expression)
    return BitCast<V>(BitCast<decltype(nan)>(Max(a, b)) | nan);
  } else {
    return Reduce::Apply(a, b);
  }
}

template <typename Reduce, typename T, int kLanes>
SJ_INLINE T FoldLanes(LanesOf<T, kLanes> lanes) {
  if constexpr (kLanes == 2) {
    return Reduce::Apply(T{lanes[0]}, T{lanes[1]});
  } else {
    return FoldLanes<Reduce, T, kLanes / 2>(
        CombineLanes<Reduce>(lanes.lo, lanes.hi));
  }
}

// Combines f(a vector of the row) for all of it, in an order that depends on
// `length` alone.
template <typename Reduce, typename T, typename Function>
SJ_INLINE T FoldRow(const T* row, int64_t length, Function f) {
  using V = LanesOf<T>;
  constexpr int kLanes = kLanesOf<T>;
  const V neutral = Reduce::template Neutral<T>();
  const auto combine = [](V a, V b) { return CombineLanes<Reduce>(a, b); };
  const auto term = [&](int64_t i) -> V { return f(LoadLanes(row + i)); };

  V total = neutral;
  int64_t i = 0;
  if (length >= 4 * kLanes) {
    // Four chains hide one another's latency.
    V chains[4] = {neutral, neutral, neutral, neutral};
    for (; i + 4 * kLanes <= length; i += 4 * kLanes) {
#pragma unroll
      for (int k = 0; k < 4; ++k) {
        chains[k] = combine(chains[k], term(i + k * kLanes));
      }
    }
    total =
        combine(combine(chains[0], chains[1]), combine(chains[2], chains[3]));
  }
  for (; i + kLanes <= length; i += kLanes) total = combine(total, term(i));
  if (i < length) {
    using Lane = Choose<sizeof(T) == 4, int32_t, int64_t>;
    static constexpr Lane kNumbers[] = {0, 1, 2,  3,  4,  5,  6,  7,
                                        8, 9, 10, 11, 12, 13, 14, 15};
    const auto inside =
        LoadLanes(kNumbers) < static_cast<Lane>(length % kLanes);
    total = combine(total, inside ? term(i) : neutral);
  }
  return FoldLanes<Reduce, T, kLanes>(total);
}

// Sets `to` to f of each element of `row`, kGroup at a time, and so writes on
// to the end of a group. `to` is apart from `row`, or the same.
template <int kGroup, typename T, typename Function>
SJ_INLINE void MapRow(const T* row, int64_t length, T* to, Function f) {
  for (int64_t first = 0; first < length; first += kGroup) {
#pragma clang loop vectorize(assume_safety) vectorize_width(kGroup)
    for (int i = 0; i < kGroup; ++i) to[first + i] = f(row[first + i]);
  }
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_FOLD_H_
