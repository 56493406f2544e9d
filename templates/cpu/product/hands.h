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

// Folds the hands of four sums, each in the lanes of a vector.
template <typename Total, int kCount>
SJ_INLINE Lanes<Total, 4> FoldFour(const Lanes<Total, kCount> (&hands)[4]) {
  if constexpr (kCount > 4) {
    Lanes<Total, kCount / 2> halves[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      Lanes<Total, kCount / 2> two[2];
      __builtin_memcpy(two, &hands[i], sizeof(two));
      halves[i] = two[0] + two[1];
    }
    return FoldFour<Total, kCount / 2>(halves);
  } else {
    const auto fold_two = [](auto a, auto b) {
      return __builtin_shufflevector(a, b, 0, 4, 1, 5) +
             __builtin_shufflevector(a, b, 2, 6, 3, 7);
    };
    const auto low = fold_two(hands[0], hands[1]);
    const auto high = fold_two(hands[2], hands[3]);
    return __builtin_shufflevector(low, high, 0, 1, 4, 5) +
           __builtin_shufflevector(low, high, 2, 3, 6, 7);
  }
}

// True in the first `count` lanes.
template <typename Total>
SJ_INLINE auto FirstHands(int64_t count) {
  Lanes<Total, kHands<Total>> numbers;
#pragma unroll
  for (int l = 0; l < kHands<Total>; ++l) numbers[l] = l;
  return numbers < static_cast<Total>(count);
}

// With no other sums to make meanwhile, this one has four times the hands, and
// so an order of its own.
template <typename Total, typename T>
SJ_OUTLINE Total LoneDot(const T* a, const T* b, int64_t length) {
  constexpr int kLanes = kHands<Total>;
  using Vector = Lanes<Total, kLanes>;
  Vector hands[4] = {};
  const auto deal = [&](Vector& sums, int64_t k) {
    sums = MultiplyAdd(LoadLanes<Total, kLanes>(a + k),
                       LoadLanes<Total, kLanes>(b + k), sums);
  };
  int64_t k = 0;
  for (; k + 4 * kLanes <= length; k += 4 * kLanes) {
#pragma unroll
    for (int i = 0; i < 4; ++i) deal(hands[i], k + i * kLanes);
  }
  for (; k + kLanes <= length; k += kLanes) deal(hands[0], k);
  const Vector before = hands[1];
  deal(hands[1], length - kLanes);
  hands[1] = FirstHands<Total>(kLanes - (length - k)) ? before : hands[1];
  const auto four = FoldFour<Total, kLanes>(hands);
  return (four[0] + four[2]) + (four[1] + four[3]);
}

// Makes sums[v][j] the dot product of vectors[v] and lines[j] or, if kPaired,
// sums[0][j] that of vectors[j] and lines[j]. It prefetches `lead` lines ahead.
template <int kVectors, bool kPaired = false, typename Total, typename T,
          typename U>
SJ_OUTLINE void DotLines(Lines<const U> vectors, Lines<const T> lines,
                         int64_t count, int64_t length, int64_t lead,
                         Lines<Total> sums) {
  constexpr int kLanes = kHands<Total>;
  using Vector = Lanes<Total, kLanes>;
  const int64_t remainder = length % kLanes;
  const auto in_remainder = FirstHands<Total>(remainder);

  for (int64_t first = 0; first < count; first += 4) {
    const T* line[4];
    const U* partner[4];
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      line[j] = lines[Min(first + j, count - 1)];
      partner[j] = vectors[Min(first + j, count - 1)];
    }
    Vector hands[kVectors][4] = {};
    const auto deal = [&](int64_t k) __attribute__((always_inline)) {
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        __builtin_prefetch(line[j] + lead * lines.pitch + k);
        if (kPaired) __builtin_prefetch(partner[j] + lead * vectors.pitch + k);
        const Vector x = LoadLanes<Total, kLanes>(line[j] + k);
#pragma unroll
        for (int v = 0; v < kVectors; ++v) {
          const U* other = kPaired ? partner[j] : vectors[v];
          hands[v][j] =
              MultiplyAdd(LoadLanes<Total, kLanes>(other + k), x, hands[v][j]);
        }
      }
    };
    if (remainder != 0) {
      deal(0);
#pragma unroll
      for (int i = 0; i < kVectors * 4; ++i) {
        hands[i / 4][i % 4] = in_remainder ? hands[i / 4][i % 4] : Vector{};
      }
    }
    for (int64_t k = remainder; k < length; k += kLanes) deal(k);
#pragma unroll
    for (int v = 0; v < kVectors; ++v) {
      const auto four = FoldFour<Total, kLanes>(hands[v]);
      if (first + 4 <= count) {
        StoreLanes(sums[v] + first, four);
        continue;
      }
#pragma unroll
      for (int j = 2; j >= 0; --j) sums[v][Min(first + j, count - 1)] = four[j];
    }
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

// Leaves the folded sums in the first hand.
template <typename Total>
SJ_OUTLINE void FoldHands(Total* hands, int64_t hand_size) {
  constexpr int kCount = kHands<Total>;
  for (int64_t i = 0; i < hand_size; i += kVectorLanes<Total>) {
    Lanes<Total> folded[kCount];
#pragma unroll
    for (int h = 0; h < kCount; ++h) {
      folded[h] = LoadLanes<Total>(hands + h * hand_size + i);
    }
#pragma unroll
    for (int half = kCount / 2; half > 0; half /= 2) {
#pragma unroll
      for (int h = 0; h < kCount / 2; ++h) {
        if (h < half) folded[h] += folded[h + half];
      }
    }
    StoreLanes(hands + i, folded[0]);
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
