// A thin product with a packed panel, in the order of matmul_hands.h. The rows
// of a panel are so short that several hands share the registers.

#ifndef SHAPEJIT_TEMPLATES_CPU_PRODUCT_PANEL_H_
#define SHAPEJIT_TEMPLATES_CPU_PRODUCT_PANEL_H_

#include "templates/cpu/lanes.h"
#include "templates/cpu/product/hands.h"
#include "templates/cpu/product/register_tile.h"
#include "templates/cpu/task.h"

namespace sj::kernel {

// The panel is read in bands, which stay in the first-level cache.
constexpr int kBandBytes = 16384;

// Row `k` of a panel. Each two rows of pairs are interleaved.
template <typename Total, typename Packed>
SJ_INLINE auto PanelRow(const Packed* panel, int64_t k) {
  constexpr int kWidth = kTileColumns<Total>;
  if constexpr (kSame<Packed, Total>) {
    return panel + k * kWidth;
  } else {
    return reinterpret_cast<const SpacedBFloat16*>(panel + (k & ~1) * kWidth +
                                                   (k & 1));
  }
}

// Deals whole rounds of `positions` to `hands`, which are [kHands, vectors,
// kTileColumns]. For each cache line that it reads, it prefetches the next of
// `ahead`.
template <int kVectors, typename Total, typename Packed>
SJ_OUTLINE void DealBand(Lines<const Total> vectors, const Packed* panel,
                         Interval positions, Lines<const char> ahead,
                         Lines<Total> hands) {
  constexpr int kWidth = kTileColumns<Total>;
  constexpr int kTiles = kVectors == 1 ? 4 : 2;
  for (int first = 0; first < kHands<Total>; first += kTiles) {
    RegisterTile<Total, kVectors> tiles[kTiles];
#pragma unroll
    for (int h = 0; h < kTiles; ++h) tiles[h] = {hands[first + h], kWidth};
    for (int64_t k = positions.begin + first; k < positions.end;
         k += kHands<Total>) {
#pragma unroll
      for (int i = 0; i < kTiles * kWidth; i += kLineBytes / sizeof(Packed)) {
        __builtin_prefetch(ahead.data);
        ahead.data += ahead.pitch;
      }
#pragma unroll
      for (int h = 0; h < kTiles; ++h) {
        tiles[h].AddStep(vectors.data + k + h, vectors.pitch,
                         PanelRow<Total>(panel, k + h));
      }
    }
#pragma unroll
    for (int h = 0; h < kTiles; ++h) tiles[h].Store(hands[first + h], kWidth);
  }
}

// As WeighRows, for the first `count` columns of a panel.
template <typename Total, typename Packed>
SJ_OUTLINE void WeighPanel(Lines<const Total> vectors, int64_t vector_count,
                           const Packed* panel, int64_t length, int64_t count,
                           Total* hands, Lines<Total> sums) {
  constexpr int kWidth = kTileColumns<Total>;
  constexpr int kBand = kBandBytes / sizeof(Packed) / kWidth;
  static_assert(kBand % kHands<Total> == 0);
  const int64_t hand_size = vector_count * kWidth;
  const int64_t share = CeilDiv<int64_t>(kLineBytes, vector_count);
  const int64_t remainder = length % kHands<Total>;
  __builtin_memset(hands, 0, kHands<Total> * hand_size * sizeof(Total));
  for (int64_t k = 0; k < remainder; ++k) {
    for (int64_t v = 0; v < vector_count; ++v) {
      RegisterTile<Total, 1> tile;
      tile.AddStep(vectors[v] + k, 0, PanelRow<Total>(panel, k));
      tile.Store(hands + k * hand_size + v * kWidth, 0);
    }
  }
  for (int64_t top = remainder; top < length; top += kBand) {
    const Interval band = {top, Min(top + kBand, length)};
    for (int64_t v = 0; v < vector_count;) {
      const int64_t taken = NextFewVectors(vector_count - v);
      constexpr auto kOne = DealBand<1, Total, Packed>;
      constexpr auto kTwo = DealBand<2, Total, Packed>;
      constexpr auto kThree = DealBand<3, Total, Packed>;
      // Each few vectors ask for their share of the next band. Panels adjoin.
      const Lines<const char> ahead = {
          reinterpret_cast<const char*>(panel + (top + kBand) * kWidth) +
              v * share * band.size() * kWidth * sizeof(Packed) / kLineBytes,
          taken * share};
      (taken == 1   ? kOne
       : taken == 2 ? kTwo
                    : kThree)(vectors.From(v), panel, band, ahead,
                              {hands + v * kWidth, hand_size});
      v += taken;
    }
  }
  FoldHands(hands, hand_size);
  for (int64_t v = 0; v < vector_count; ++v) {
    __builtin_memcpy(sums[v], hands + v * kWidth, count * sizeof(Total));
  }
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_PRODUCT_PANEL_H_
