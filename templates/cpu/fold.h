// Combines the elements of rows in one order, whether vectors run along the
// rows or across them, so that layout never changes a bit of a sum:
//
// 1. Element i goes to lane i % kVectorLanes<T>. A short row has only one lane.
// 2. A lane adds up each kFoldGroup of its terms, and adds that to its total.
// 3. The upper half of the lanes is added to the lower, until one is left.
//
// There are no scalar tails: memory must go on for a vector past each end.

#ifndef SHAPEJIT_TEMPLATES_CPU_FOLD_H_
#define SHAPEJIT_TEMPLATES_CPU_FOLD_H_

#include "templates/common/reductions.h"
#include "templates/cpu/lanes.h"
#include "templates/cpu/memory.h"

namespace sj::kernel {

constexpr int kFoldGroup = 4;

template <typename T>
SJ_INLINE int64_t InWholeVectors(int64_t count) {
  return (count + kVectorLanes<T> - 1) & -kVectorLanes<T>;
}

// Whether elements of type From are folded straight from memory.
template <typename From>
constexpr bool kLoadsAsLanes = kSame<From, Wide<From>> || kSame<From, BFloat16>;

// `lanes` below `count`, and `rest` from there on.
template <typename T, int... kLane>
SJ_INLINE Lanes<T> FirstLanes(int64_t count, Lanes<T> lanes, Lanes<T> rest,
                              Indices<kLane...>) {
  using Number = Choose<sizeof(T) == 1, int8_t,
                        Choose<sizeof(T) == 2, int16_t,
                               Choose<sizeof(T) == 4, int32_t, int64_t>>>;
  return Lanes<Number>{kLane...} < static_cast<Number>(count) ? lanes : rest;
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

// A term that is the element.
struct Itself {
  template <typename V>
  SJ_INLINE V operator()(V x) const {
    return x;
  }
};

// The start of step 2, on the first vector of kFoldGroup lines.
template <typename Reduce, typename T, typename From, typename Term>
SJ_INLINE Lanes<T> FoldGroup(const From* data, int64_t pitch, Term term) {
  Lanes<T> group = term(LoadLanes<T>(data));
#pragma unroll
  for (int i = 1; i < kFoldGroup; ++i) {
    group = CombineLanes<Reduce>(group, term(LoadLanes<T>(data + i * pitch)));
  }
  return group;
}

// The same on fewer lines, and then on any `tail_lanes` at `tail`.
template <typename Reduce, typename T, typename From, typename Term>
SJ_INLINE Lanes<T> FoldLastGroup(const From* data, int64_t pitch, int64_t lines,
                                 const From* tail, int64_t tail_lanes,
                                 Term term) {
  const Lanes<T> neutral = Reduce::template Neutral<T>();
  Lanes<T> group = neutral;
#pragma unroll
  for (int i = 0; i < kFoldGroup - 1; ++i) {
    if (i == lines) break;
    group = CombineLanes<Reduce>(group, term(LoadLanes<T>(data + i * pitch)));
  }
  if (tail_lanes <= 0) return group;
  return CombineLanes<Reduce>(
      group, FirstLanes<T>(Min<int64_t>(tail_lanes, kVectorLanes<T>),
                           term(LoadLanes<T>(tail)), neutral,
                           IndicesBelow<kVectorLanes<T>>()));
}

// Step 3, within a vector.
template <typename Reduce, typename T, int kLanes>
SJ_INLINE T FoldLanes(Lanes<T, kLanes> lanes) {
  if constexpr (kLanes == 2) {
    return CombineLanes<Reduce>(lanes, lanes.yx)[0];
  } else {
    return FoldLanes<Reduce, T, kLanes / 2>(
        CombineLanes<Reduce>(lanes.lo, lanes.hi));
  }
}

// All the steps, along a row that is not short. What follows its whole vectors
// is read at `tail`.
template <typename Reduce, typename T, typename From, typename Term>
SJ_INLINE T FoldRow(const From* row, uint64_t length, const From* tail,
                    Term term) {
  constexpr int kLanes = kVectorLanes<T>;
  constexpr int kStep = kFoldGroup * kLanes;
  Lanes<T> total = Reduce::template Neutral<T>();
  for (; length >= kStep; length -= kStep, row += kStep) {
    total =
        CombineLanes<Reduce>(total, FoldGroup<Reduce, T>(row, kLanes, term));
  }
  if (length > 0) {
    total = CombineLanes<Reduce>(
        total, FoldLastGroup<Reduce, T>(row, kLanes, length / kLanes, tail,
                                        length % kLanes, term));
  }
  return FoldLanes<Reduce, T, kLanes>(total);
}

// `count` lines of `width` terms, and `tail` terms of one more.
template <typename From>
struct Bands {
  Lines<const From> lines;
  int64_t width;
  int64_t count;
  int64_t tail;
};

// Step 2 across rows: combines each column of `bands` into its total, or if
// `fresh` sets that. Each vector of columns in turn, round and round, gets
// next_term().
template <typename Reduce, typename T, typename From, typename NextTerm>
SJ_INLINE void FoldBands(T* totals, bool fresh, Bands<From> bands,
                         NextTerm next_term) {
  auto [lines, width, count, tail] = bands;
  const auto add = [&](int64_t i, Lanes<T> group) {
    const Lanes<T> neutral = Reduce::template Neutral<T>();
    StoreLanes<T>(totals + i,
                  CombineLanes<Reduce>(
                      fresh ? neutral : LoadLanes<T>(totals + i), group));
  };
  for (; count >= kFoldGroup; count -= kFoldGroup) {
    for (int64_t i = 0; i < width; i += kVectorLanes<T>) {
      add(i, FoldGroup<Reduce, T>(lines.data + i, lines.pitch, next_term()));
    }
    lines.data = lines[kFoldGroup];
    fresh = false;
  }
  if (count == 0 && tail == 0 && !fresh) return;
  for (int64_t i = 0; i < width; i += kVectorLanes<T>) {
    add(i, FoldLastGroup<Reduce, T>(lines.data + i, lines.pitch, count,
                                    lines[count] + i, tail - i, next_term()));
  }
}

// Step 3 on lanes 0, kApart, 2 * kApart and so on, of a vector of rows.
template <typename Reduce, int kApart, typename T>
SJ_INLINE Lanes<T> FoldLines(Lines<const T> lanes) {
  if constexpr (kApart == kVectorLanes<T>) {
    return LoadLanes<T>(lanes.data);
  } else {
    return CombineLanes<Reduce>(
        FoldLines<Reduce, 2 * kApart>(lanes),
        FoldLines<Reduce, 2 * kApart, T>({lanes[kApart], lanes.pitch}));
  }
}

// Step 3 across rows, whose lanes are kVectorLanes<T> lines.
template <typename Reduce, typename T>
SJ_OUTLINE void FoldLanesOfColumns(Lines<const T> lanes, int64_t columns,
                                   T* totals) {
  for (int64_t i = 0; i < columns; i += kVectorLanes<T>) {
    StoreLanes(totals + i,
               FoldLines<Reduce, 1, T>({lanes.data + i, lanes.pitch}));
  }
}

// Calls visit(i) for each i below `count`, and on to the end of a kGroup. The
// calls must not depend on one another.
template <int kGroup, typename Visit>
SJ_INLINE void ForEachLane(int64_t count, Visit visit) {
  for (int64_t first = 0; first < count; first += kGroup) {
#pragma clang loop vectorize(assume_safety) vectorize_width(kGroup)
    for (int i = 0; i < kGroup; ++i) visit(first + i);
  }
}

// Whether holds(i) for some i below `count`. It is asked as in ForEachLane.
template <int kGroup, typename Predicate>
SJ_INLINE bool AnyLane(int64_t count, Predicate holds) {
  int found = 0;
  for (int first = 0; first < count; first += kGroup) {
    const auto inside = static_cast<int>(count - first);
#pragma clang loop vectorize(enable) vectorize_width(kGroup)
    for (int i = 0; i < kGroup; ++i) {
      found |=
          static_cast<int>(holds(first + i)) & static_cast<int>(i < inside);
    }
  }
  return found != 0;
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_FOLD_H_
