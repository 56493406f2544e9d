// The matrix product for a left factor of a few rows and a right one in a
// weight format, in the order of hands.h. The rows of a panel are so short that
// several hands share the registers.

#ifndef SHAPEJIT_TEMPLATES_CPU_PRODUCT_PACKED_MATRIX_VECTOR_H_
#define SHAPEJIT_TEMPLATES_CPU_PRODUCT_PACKED_MATRIX_VECTOR_H_

#include "templates/cpu/lanes.h"
#include "templates/cpu/prefetch.h"
#include "templates/cpu/product/any_factor.h"
#include "templates/cpu/product/decode.h"
#include "templates/cpu/product/hands.h"
#include "templates/cpu/product/job.h"
#include "templates/cpu/product/register_tile.h"
#include "templates/cpu/task.h"

namespace sj::kernel {

// The panel is read in bands, which stay in the first-level cache.
constexpr int kBandBytes = 16384;
// What passes the outer caches by must not wait long in the first.
constexpr int kStreamingBandBytes = 4096;

template <typename Total, int kVectors>
using PanelTile = RegisterTile<Total, kVectors, kPanelBytes / kVectorBytes>;

// How many hands are dealt to at once: enough to hide the time that a step
// takes, if their sums fit the registers.
template <int kVectors>
constexpr int kHandsAtOnce =
    (kVectors == 1 ? 4 : 2) *
    Min(kVectorRegisters * kVectorBytes / kPanelBytes, 16) / 8;

// Rounds start at multiples of this, so that where a position is in its block
// is known when compiling.
template <typename Block>
constexpr int kRoundAlignment = Block::kPositions % 2 == 0 ? 2 : 1;

// Whole rounds of positions, and the hands that they are dealt to.
template <typename Total, typename Block>
struct Band {
  Lines<const Total> vectors;
  const Block* panel;
  Interval positions;
  Lines<Total> hands;  // Each is [vectors, kColumns].
  int64_t first_hand;
  Lines<const char> ahead;  // One is prefetched for each cache line read.
  bool streams;
};

template <int kVectors, typename Total, typename Block, int... kHand>
SJ_OUTLINE void DealBand(const Band<Total, Block>& shared,
                         Indices<kHand...> /*hands*/) {
  constexpr int kCount = sizeof...(kHand);
  constexpr int kLines =
      CeilDiv<int>(kCount * sizeof(Block), Block::kPositions * kLineBytes);
  constexpr uint64_t kAlignment = Min(kRoundAlignment<Block>, kCount);
  Band<Total, Block> band = shared;  // No store can alias a copy.
  for (int first = 0; first < kHands<Total>; first += kCount) {
    Total* const hands[] = {
        band.hands[(band.first_hand + first + kHand) & (kHands<Total> - 1)]...};
    PanelTile<Total, kVectors> tiles[] = {{hands[kHand], Block::kColumns}...};
    for (int64_t next = band.positions.begin + first; next < band.positions.end;
         next += kHands<Total>) {
#pragma unroll
      for (int i = 0; i < kLines; ++i, band.ahead.data += band.ahead.pitch) {
        PrefetchWeights(band.ahead.data, band.streams);
      }
      const uint64_t k = next & -kAlignment;
      (tiles[kHand].AddStep(
           band.vectors.data + k + kHand, band.vectors.pitch,
           DecodeRow<Total>(band.panel[(k + kHand) / Block::kPositions],
                            (k + kHand) % Block::kPositions)),
       ...);
    }
    (tiles[kHand].Store(hands[kHand], Block::kColumns), ...);
  }
}

template <int kVectors, typename Total, typename Block>
SJ_INLINE void DealBand(const Band<Total, Block>& band) {
  DealBand<kVectors>(band, IndicesBelow<kHandsAtOnce<kVectors>>());
}

// As WeighRows, for the first `count` columns of a panel.
template <typename Total, typename Block>
SJ_OUTLINE void WeighPanel(Lines<const Total> vectors, int64_t vector_count,
                           const Block* panel, int64_t length, int64_t count,
                           bool streams, Total* room, Lines<Total> sums) {
  constexpr int kWidth = Block::kColumns;
  constexpr int kCount = kHands<Total>;
  constexpr int kRowBytes = sizeof(Block) / Block::kPositions;
  const int band_rows = (streams ? kStreamingBandBytes : kBandBytes) /
                        kRowBytes / kCount * kCount;
  const Lines<Total> hands = {room, vector_count * kWidth};
  const int64_t remainder = length % kCount;
  const int64_t head = remainder + remainder % kRoundAlignment<Block>;
  const int64_t tail = length - (length - head) % kCount;
  const auto deal_singly = [&](int64_t begin, int64_t end) {
    for (int64_t k = begin; k < end; ++k) {
      const auto row =
          DecodeRow<Total>(panel[k / Block::kPositions], k % Block::kPositions);
      Total* const hand = hands[k < remainder ? k : (k - remainder) % kCount];
      for (int64_t v = 0; v < vector_count; ++v) {
        PanelTile<Total, 1> tile(hand + v * kWidth, 0);
        tile.AddStep(vectors[v] + k, 0, row);
        tile.Store(hand + v * kWidth, 0);
      }
    }
  };

  __builtin_memset(room, 0, kCount * hands.pitch * sizeof(Total));
  deal_singly(0, head);
  const int64_t share = CeilDiv<int64_t>(kLineBytes, vector_count);
  for (int64_t top = head; top < tail; top += band_rows) {
    const Interval positions = {top, Min(top + band_rows, tail)};
    // Each few vectors ask for their share of the next band. Panels adjoin.
    const char* const next =
        reinterpret_cast<const char*>(panel) + (top + band_rows) * kRowBytes;
    for (int64_t v = 0; v < vector_count;) {
      const int64_t taken = NextFewVectors(vector_count - v);
      const Band<Total, Block> band = {
          .vectors = vectors.From(v),
          .panel = panel,
          .positions = positions,
          .hands = {room + v * kWidth, hands.pitch},
          .first_hand = head - remainder,
          .ahead = {next +
                        v * share * positions.size() * kRowBytes / kLineBytes,
                    taken * share},
          .streams = streams};
      taken == 1   ? DealBand<1>(band)
      : taken == 2 ? DealBand<2>(band)
                   : DealBand<3>(band);
      v += taken;
    }
  }
  if constexpr (kRoundAlignment<Block> > 1) deal_singly(tail, length);
  FoldHands(room, hands.pitch);
  for (int64_t v = 0; v < vector_count; ++v) {
    __builtin_memcpy(sums[v], room + v * kWidth, count * sizeof(Total));
  }
}

template <typename C>
SJ_OUTLINE void PackedMatrixVector(const MatrixVectorJob& job, Task /*task*/) {
  using Total = MatmulTotal<C>;
  using Block = typename C::Format;
  using Factor = AnyFactor<typename C::Product, typename C::Left>;
  auto* sums = static_cast<Total*>(job.sums);
  for (int64_t item = 0; item < job.items; ++item) {
    const Lines<const Total> vectors = FetchVectors<Total, Factor>(job, item);
    const char* panel = static_cast<const char*>(job.right);
    for (int64_t j = 0; j < job.columns; j += Block::kColumns) {
      WeighPanel(vectors, job.rows, reinterpret_cast<const Block*>(panel),
                 job.length, Min<int64_t>(Block::kColumns, job.columns - j),
                 job.streams, static_cast<Total*>(job.hands),
                 {sums + j, job.columns});
      panel += job.panel_bytes;
    }
    sums += job.rows * job.columns;
  }
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_PRODUCT_PACKED_MATRIX_VECTOR_H_
