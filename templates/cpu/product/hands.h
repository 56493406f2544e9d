// The inner loops of a thin product: a few vectors times a stretch of a matrix
// that is read where it lies, along whichever dim is contiguous.
//
// Both ways sum in one order. The positions are dealt out in turn to kHands
// sums, starting again from the first after the remainder, so that whole rounds
// follow. Then the upper half of those is added to the lower until one is left.

#ifndef SHAPEJIT_TEMPLATES_CPU_PRODUCT_HANDS_H_
#define SHAPEJIT_TEMPLATES_CPU_PRODUCT_HANDS_H_

#include "templates/common/matmul_args.h"
#include "templates/cpu/lanes.h"
#include "templates/cpu/product/register_tile.h"

namespace sj::kernel {

template <typename Total>
constexpr int kHands = Max(kVectorLanes<Total>, 4);
static_assert(kHands<float> <= kThinLeastDepth);

// Adds the upper half of the lanes to the lower until four are left.
template <typename Vector>
SJ_INLINE auto FoldToFour(Vector hands) {
  if constexpr (sizeof(Vector) > 4 * sizeof(hands[0])) {
    return FoldToFour(hands.lo + hands.hi);
  } else {
    return hands;
  }
}

template <typename Vector>
SJ_INLINE auto FoldToTwoEach(Vector first, Vector second) {
  const auto a = FoldToFour(first);
  const auto b = FoldToFour(second);
  return __builtin_shufflevector(a, b, 0, 4, 1, 5) +
         __builtin_shufflevector(a, b, 2, 6, 3, 7);
}

// Folds the hands of four sums, each in the lanes of a vector.
template <typename Vector>
SJ_INLINE auto FoldFour(const Vector* hands) {
  const auto low = FoldToTwoEach(hands[0], hands[1]);
  const auto high = FoldToTwoEach(hands[2], hands[3]);
  return __builtin_shufflevector(low, high, 0, 1, 4, 5) +
         __builtin_shufflevector(low, high, 2, 3, 6, 7);
}

// True in the first `count` lanes.
template <typename Total, int... kLane>
SJ_INLINE auto FirstLanes(int64_t count, Indices<kLane...> /*lanes*/) {
  return Lanes<Total, sizeof...(kLane)>{kLane...} < static_cast<Total>(count);
}

template <typename Total>
SJ_INLINE auto FirstHands(int64_t count) {
  return FirstLanes<Total>(count, IndicesBelow<kHands<Total>>());
}

// With no other sums to make meanwhile, this one has four times the hands, and
// so an order of its own.
template <typename Total, typename T>
SJ_OUTLINE Total LoneDot(const T* a, const T* b, int64_t length) {
  constexpr int kLanes = kHands<Total>;
  using Vector = Lanes<Total, kLanes>;
  Vector hands[4] = {};
  const auto deal = [&](int hand, int64_t k) __attribute__((always_inline)) {
    hands[hand] = MultiplyAdd(LoadLanes<Total, kLanes>(a + k),
                              LoadLanes<Total, kLanes>(b + k), hands[hand]);
  };
  int64_t k = 0;
  for (; k + 4 * kLanes <= length; k += 4 * kLanes) {
    deal(0, k);
    deal(1, k + kLanes);
    deal(2, k + 2 * kLanes);
    deal(3, k + 3 * kLanes);
  }
  for (; k + kLanes <= length; k += kLanes) deal(0, k);
  const Vector before = hands[1];
  deal(1, length - kLanes);
  hands[1] = FirstHands<Total>(kLanes - (length - k)) ? before : hands[1];
  const auto four = FoldFour(hands);
  return (four[0] + four[2]) + (four[1] + four[3]);
}

// Stores the first `count` lanes, or all four.
template <typename Total, typename Four>
SJ_INLINE void StoreUpToFour(Total* to, Four four, int64_t count) {
  if (count >= 4) return StoreLanes(to, four);
  to[count - 1] = four[2];
  to[count > 1 ? 1 : 0] = four[1];
  to[0] = four[0];
}

template <bool kPaired, typename Total, typename T, typename U, int... kVector,
          int... kLine>
SJ_INLINE void DotFourLines(Lines<const U> vectors, Lines<const T> lines,
                            int64_t first, int64_t count, int64_t length,
                            int64_t lead, Lines<Total> sums,
                            Indices<kVector...> /*vectors*/,
                            Indices<kLine...> /*lines*/) {
  constexpr int kLanes = kHands<Total>;
  using Vector = Lanes<Total, kLanes>;
  const int64_t remainder = length % kLanes;
  const T* const line[] = {lines[Min(first + kLine, count - 1)]...};
  const U* const partner[] = {vectors[Min(first + kLine, count - 1)]...};
  Vector hands[sizeof...(kVector)][4] = {};
  const auto deal = [&](int j, int64_t k) __attribute__((always_inline)) {
    __builtin_prefetch(line[j] + lead * lines.pitch + k);
    if constexpr (kPaired)
      __builtin_prefetch(partner[j] + lead * vectors.pitch + k);
    const Vector x = LoadLanes<Total, kLanes>(line[j] + k);
    ((hands[kVector][j] =
          MultiplyAdd(LoadLanes<Total, kLanes>(
                          (kPaired ? partner[j] : vectors[kVector]) + k),
                      x, hands[kVector][j])),
     ...);
  };
  if (remainder != 0) {
    const auto kept = FirstHands<Total>(remainder);
    const auto start = [&](int j) __attribute__((always_inline)) {
      deal(j, 0);
      ((hands[kVector][j] = kept ? hands[kVector][j] : Vector{}), ...);
    };
    (start(kLine), ...);
  }
  for (int64_t k = remainder; k < length; k += kLanes) (deal(kLine, k), ...);
  (StoreUpToFour(sums[kVector] + first, FoldFour(hands[kVector]),
                 count - first),
   ...);
}

// Makes sums[v][j] the dot product of vectors[v] and lines[j] or, if kPaired,
// sums[0][j] that of vectors[j] and lines[j]. It prefetches `lead` lines ahead.
template <int kVectors, bool kPaired = false, typename Total, typename T,
          typename U>
SJ_OUTLINE void DotLines(Lines<const U> vectors, Lines<const T> lines,
                         int64_t count, int64_t length, int64_t lead,
                         Lines<Total> sums) {
  for (int64_t first = 0; first < count; first += 4) {
    DotFourLines<kPaired>(vectors, lines, first, count, length, lead, sums,
                          IndicesBelow<kVectors>(), IndicesBelow<4>());
  }
}

// How many to take at once, of so many that are left: three, but not so as to
// leave one.
SJ_INLINE int64_t NextFewVectors(int64_t left) {
  return left == 4 ? 2 : Min<int64_t>(left, 3);
}

// DotLines for any number of vectors. The lines come from memory once.
template <typename Total, typename T>
SJ_INLINE void DotLines(Lines<const Total> vectors, int64_t vector_count,
                        Lines<const T> lines, int64_t count, int64_t length,
                        int64_t lead, Lines<Total> sums) {
  const int64_t most = vector_count <= 3 ? count : length > 256 ? 4 : 16;
  for (int64_t j = 0; j < count; j += most) {
    for (int64_t v = 0; v < vector_count;) {
      const int64_t taken = NextFewVectors(vector_count - v);
      constexpr auto kOne = DotLines<1, false, Total, T, Total>;
      constexpr auto kTwo = DotLines<2, false, Total, T, Total>;
      constexpr auto kThree = DotLines<3, false, Total, T, Total>;
      (taken == 1   ? kOne
       : taken == 2 ? kTwo
                    : kThree)(vectors.From(v), lines.From(j),
                              Min(most, count - j), length, lead,
                              {sums[v] + j, sums.pitch});
      v += taken;
    }
  }
}

// Some positions of one hand, in a matrix whose rows are contiguous.
template <typename Total, typename T>
struct HandRows {
  Lines<const Total> vectors;  // The positions are kHands apart.
  Lines<const T> rows;
  int64_t count;
  int64_t width;  // At least a tile's. The last tile overlaps the one before.
  Lines<Total> sums;     // Of whole tiles.
  Lines<const T> ahead;  // What it prefetches, a line for each row.
  bool adds;             // If false, the sums are overwritten.
};

template <int kVectors, typename Total, typename T>
SJ_OUTLINE void AddHandRows(const HandRows<Total, T>& shared) {
  constexpr int kWidth = kTileColumns<Total>;
  const HandRows<Total, T> hand = shared;  // No store can alias a copy.

  for (int64_t j = 0; j < hand.width; j += kWidth) {
    RegisterTile<Total, kVectors> tile;
    if (hand.adds) tile = {hand.sums.data + j, hand.sums.pitch};
    const T* row = hand.rows.data + Min(j, hand.width - kWidth);
    const T* ahead = hand.ahead.data + j;

    for (int64_t i = 0; i < hand.count;
         ++i, row += hand.rows.pitch, ahead += hand.ahead.pitch) {
#pragma unroll
      for (int l = 0; l < kWidth; l += kLineBytes / sizeof(T)) {
        __builtin_prefetch(ahead + l);
      }
      tile.AddStep(hand.vectors.data + i * kHands<Total>, hand.vectors.pitch,
                   row);
    }
    tile.Store(hand.sums.data + j, hand.sums.pitch);
  }
}

template <typename Total, typename T>
SJ_INLINE void AddHandRows(HandRows<Total, T> hand, int64_t vector_count) {
  while (true) {
    const int64_t taken =
        vector_count <= 4 ? vector_count : (vector_count + 1) / 2;
    switch (taken) {
      case 1:
        AddHandRows<1>(hand);
        break;
      case 2:
        AddHandRows<2>(hand);
        break;
      case 3:
        AddHandRows<3>(hand);
        break;
      default:
        AddHandRows<4>(hand);
    }
    vector_count -= taken;
    if (vector_count == 0) return;
    hand.vectors = hand.vectors.From(taken);
    hand.sums = hand.sums.From(taken);
    hand.ahead = hand.rows;
  }
}

// One vector of the fold of every kStride-th hand.
template <int kStride, typename Total>
SJ_INLINE Lanes<Total> FoldEvery(const Total* hands, int64_t hand_size) {
  if constexpr (kStride == kHands<Total>) {
    return LoadLanes<Total>(hands);
  } else {
    return FoldEvery<2 * kStride>(hands, hand_size) +
           FoldEvery<2 * kStride>(hands + kStride * hand_size, hand_size);
  }
}

// Leaves the folded sums in the first hand.
template <typename Total>
SJ_OUTLINE void FoldHands(Total* hands, int64_t hand_size) {
  for (int64_t i = 0; i < hand_size; i += kVectorLanes<Total>) {
    StoreLanes(hands + i, FoldEvery<1>(hands + i, hand_size));
  }
}

// Makes sums[v][j] the sum over k of vectors[v][k] * rows[k][j]. The width is
// at least a tile's. `hands` is memory to work in.
template <typename Total, typename T>
SJ_OUTLINE void WeighRows(Lines<const Total> vectors, int64_t vector_count,
                          Lines<const T> rows, int64_t length, int64_t width,
                          bool prefetches, Total* hands, Lines<Total> sums) {
  constexpr int kCount = kHands<Total>;
  constexpr int kWidth = kTileColumns<Total>;
  // So many rows of a hand are read side by side.
  constexpr int64_t kStreams = 8;
  constexpr int64_t kStep = kStreams * kCount;
  const int64_t padded = CeilDiv<int64_t>(width, kWidth) * kWidth;
  const int64_t hand_size = vector_count * padded;
  const int64_t remainder = length % kCount;
  // All hands advance together if their sums stay in the first-level cache, and
  // otherwise one after another.
  const bool together = kCount * hand_size * sizeof(Total) <= 8192;
  const int64_t band = together ? kStep : length;
  const auto hand_from = [&](int64_t k) {
    return Lines<const T>{rows[k], rows.pitch * kCount};
  };
  // Rows that are read soon after those of a hand at `k`.
  const auto ahead = [&](int64_t hand, int64_t k) {
    // Memory likes to be asked in order, so the hands share the next band.
    if (together) return rows.From(k - hand + kStep + hand * kStreams);
    return hand_from(k + kStep < length ? k + kStep : remainder + hand + 1);
  };
  const auto add = [&](int64_t hand, int64_t k, int64_t count, bool adds) {
    AddHandRows<Total, T>({.vectors = {vectors.data + k, vectors.pitch},
                           .rows = hand_from(k),
                           .count = count,
                           .width = width,
                           .sums = {hands + hand * hand_size, padded},
                           .ahead = prefetches ? ahead(hand, k) : hand_from(k),
                           .adds = adds},
                          vector_count);
  };
  for (int64_t hand = 0; hand < remainder; ++hand) add(hand, hand, 1, false);
  for (int64_t top = remainder; top < length; top += band) {
    const int64_t bottom = Min(top + band, length);
    for (int64_t hand = 0; hand < kCount; ++hand) {
      for (int64_t k = top; k < bottom; k += kStep) {
        add(hand, k + hand, Min(kStreams, (bottom - k) / kCount),
            k > remainder || hand < remainder);
      }
    }
  }

  FoldHands(hands, hand_size);
  const int64_t whole = padded - kWidth;
  for (int64_t v = 0; v < vector_count; ++v) {
    const Total* folded = hands + v * padded;
    __builtin_memcpy(sums[v], folded, whole * sizeof(Total));
    __builtin_memcpy(sums[v] + width - kWidth, folded + whole,
                     kWidth * sizeof(Total));
  }
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_PRODUCT_HANDS_H_
