// The inner loops of the matrix product: a strip of a few rows of the left
// factor, times packed panels of the right one. They prefetch all that is used
// next, so that the multipliers never wait for memory.

#ifndef SHAPEJIT_TEMPLATES_CPU_PRODUCT_STRIP_H_
#define SHAPEJIT_TEMPLATES_CPU_PRODUCT_STRIP_H_

#include "templates/common/formats/panels.h"
#include "templates/cpu/memory.h"
#include "templates/cpu/product/job.h"
#include "templates/cpu/product/register_tile.h"

namespace sj::kernel {

// Each row takes a general register, of which x86 has too few for more than 8.
// Products that are not fused with their sums take vector registers too.
constexpr int kStripRows = kFastFma ? Min(kTileRows, 8) : 4;

// The steps in a round of the inner loop, and the prefetches for each panel
// that let two strips between them fetch as much of it as each one reads.
constexpr int kRoundSteps = 4;
constexpr int kRoundPrefetches = kRoundSteps * kPanelBytes / kLineBytes / 2;

// A tile is two panels wide, one, or a part of one.
constexpr int kTilePanels = CeilDiv(kTileVectors * kVectorBytes, kPanelBytes);

// How many steps early a panel is brought to the first-level cache.
constexpr int kPanelLead = 8;

// Any address is harmless.
SJ_INLINE void Prefetch(uint64_t address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address));
}

// Memory that later strips need, which the inner loop asks for little by
// little. Distances are in bytes.
struct Ahead {
  uint64_t address;
  int64_t row_step;    // How far that moves with each row of the left factor.
  int64_t panel_step;  // From the start of one panel's share to the next.
  int64_t step;        // From one prefetch to the next.
};

// Rows of the left factor. The positions of each lie in contiguous runs, one
// for each term. Distances are in elements.
template <typename T>
struct Strip {
  const T* data;
  int64_t pitch;
  int64_t first_run;
  int64_t run;  // The length of the others, though the last may be cut short.
  int64_t gap;  // From the end of a run to the start of the next.
};

// The product of a strip and a stretch of panels.
template <typename Factor, typename Total>
struct StripProduct {
  // The positions in a step.
  static constexpr int kStep = sizeof(Total) / sizeof(Factor);

  // The Ahead::step with which one panel's prefetches cover so many bytes.
  SJ_INLINE int64_t StepToCover(int64_t bytes) const {
    const int64_t rounds = Max<int64_t>(length / (kRoundSteps * kStep), 1);
    return CeilDiv(bytes, rounds * kRoundPrefetches);
  }

  Strip<Factor> strip;
  const char* panels;
  int64_t panel_bytes;  // From one panel to the next.
  int64_t length;
  int64_t columns;
  Total* totals;
  int64_t totals_pitch;
  bool adds;  // If false, the totals are overwritten.
  Ahead ahead;
  int64_t top;  // The strip's first row in the `results`.
  int result_count;
  const ResultRows* results;
};

// Asks for what the sums of a tile are about to meet.
template <typename Product>
SJ_OUTLINE void PrefetchResults(const Product& p, int64_t rows, int64_t side) {
  for (int r = 0; r < p.result_count; ++r) {
    const auto [corner, row_step, column_step] = p.results[r];
    uint64_t address = corner + p.top * row_step + side * column_step;
    for (int64_t i = 0; i < rows; ++i, address += row_step) Prefetch(address);
  }
}

// Where a tile is in the right factor, and in what it prefetches. Distances are
// in bytes.
struct TileCursor {
  const char* panel;
  int64_t to_second_panel;  // If it has one.
  uint64_t ahead;
};

template <typename Dot, typename Tile, typename Factor>
SJ_INLINE void AddStep(Tile& tile, const Factor* strip, int64_t pitch,
                       const char* panel, int64_t to_second_panel) {
  using Word = Choose<kSame<Factor, BFloat16>, uint32_t, Factor>;
  Lanes<Word, kTileColumns<Word>> row;
  if constexpr (kTilePanels == 1) {
    __builtin_memcpy(&row, panel, sizeof(row));
  } else {
    row.lo = LoadLanes<Word>(reinterpret_cast<const Word*>(panel));
    row.hi =
        LoadLanes<Word>(reinterpret_cast<const Word*>(panel + to_second_panel));
  }
  if constexpr (kSame<Factor, BFloat16>) {
    tile.template AddPairs<Dot>(strip, pitch, row);
  } else {
    tile.AddStep(strip, pitch, row);
  }
}

// Asks for the rows of a tile's panels that are so many steps on.
SJ_INLINE void PrefetchPanels(const TileCursor& at, int steps) {
  const char* const later = at.panel + steps * kPanelBytes;
  __builtin_prefetch(later);
  if constexpr (kTilePanels > 1) __builtin_prefetch(later + at.to_second_panel);
}

SJ_INLINE void PrefetchShare(TileCursor& at, const Ahead& ahead, int64_t step) {
  Prefetch(at.ahead);
  if constexpr (kTilePanels > 1) Prefetch(at.ahead + ahead.panel_step);
  at.ahead += step;
}

// Adds the product of a strip and a tile's panels over `length` positions. A
// tile of few rows waits for its own sums, so it has no use for long rounds.
template <int kStep, bool kHasRounds, typename Dot, typename Tile,
          typename Factor, int... kIndex>
SJ_INLINE void AddRun(Tile& tile, const Factor* strip, int64_t pitch,
                      int64_t length, const Ahead& ahead, TileCursor& at,
                      Indices<kIndex...> /*round*/) {
  const Factor* const end = strip + length;
  if constexpr (kHasRounds) {
    for (; end - strip >= kRoundSteps * kStep; strip += kRoundSteps * kStep) {
      // Among the steps, these would make the compiler spill the sums.
      ((kIndex < kRoundPrefetches ? PrefetchShare(at, ahead, ahead.step)
                                  : void()),
       ...);
      (PrefetchPanels(at, kPanelLead + kIndex), ...);
      (AddStep<Dot>(tile, strip + kIndex * kStep, pitch,
                    at.panel + kIndex * kPanelBytes, at.to_second_panel),
       ...);
      at.panel += kRoundSteps * kPanelBytes;
    }
  }
  for (; strip < end; strip += kStep, at.panel += kPanelBytes) {
    if constexpr (!kHasRounds) {
      PrefetchShare(at, ahead, ahead.step * kRoundPrefetches / kRoundSteps);
      PrefetchPanels(at, kPanelLead);
    }
    AddStep<Dot>(tile, strip, pitch, at.panel, at.to_second_panel);
  }
}

// Dot is for factors that are packed as pairs.
template <int kRows, typename Dot = DotNormalPairs, typename Factor,
          typename Total>
SJ_OUTLINE void MultiplyRows(const StripProduct<Factor, Total>& p) {
  constexpr int kWidth = kPanelColumns<Total>;
  for (int64_t j = 0; j < p.columns; j += kTileColumns<Total>) {
    if (p.result_count > 0) PrefetchResults(p, kRows, j);
    RegisterTile<Total, kRows> tile;
    // Past the last panel, a tile reads that one again.
    const bool has_second = j + kWidth < p.columns;
    TileCursor at = {
        .panel =
            p.panels + j / kWidth * p.panel_bytes + j % kWidth * sizeof(Total),
        .to_second_panel = has_second ? p.panel_bytes : 0,
        .ahead = p.ahead.address + j / kWidth * p.ahead.panel_step};
    const Factor* strip = p.strip.data;
    int64_t run = p.strip.first_run;
    for (int64_t left = p.length; left > 0; run = Min(p.strip.run, left)) {
      AddRun<StripProduct<Factor, Total>::kStep, (kRows > 3), Dot>(
          tile, strip, p.strip.pitch, run, p.ahead, at,
          IndicesBelow<kRoundSteps>());
      strip += run + p.strip.gap;
      left -= run;
    }
    if (p.adds) tile.Add(p.totals + j, p.totals_pitch);
    tile.Store(p.totals + j, p.totals_pitch);
  }
}

template <int kMost = kStripRows, typename Product>
SJ_INLINE void MultiplyStrip(int64_t rows, const Product& product) {
  if constexpr (kMost > 1) {
    if (rows < kMost) return MultiplyStrip<kMost - 1>(rows, product);
  }
  MultiplyRows<kMost>(product);
}

// Of the numbers that are not zero, as it is stored: 0 if one is subnormal.
template <typename T>
SJ_OUTLINE int LeastExponent(const T* numbers, int64_t count) {
  uint16_t least = 0xffff;
  for (int64_t i = 0; i < count; ++i) {
    // Less one, a zero is the greatest.
    least = Min<uint16_t>(least, (BitCast<uint16_t>(numbers[i]) & 0x7fff) - 1);
  }
  return (least + 1) >> 7;
}

// For pairs, whose fast product serves only where nothing can be subnormal.
// There it gives the same bits as the other.
template <typename Total>
SJ_INLINE void MultiplyPairs(int64_t rows, int panels_exponent,
                             const StripProduct<BFloat16, Total>& product) {
  int exponent = 0xff;
  for (int64_t i = 0; i < rows; ++i) {
    const BFloat16* row = product.strip.data + i * product.strip.pitch;
    int64_t run = product.strip.first_run;
    for (int64_t left = product.length; left > 0;
         run = Min(product.strip.run, left)) {
      exponent = Min(exponent, LeastExponent(row, run));
      row += run + product.strip.gap;
      left -= run;
    }
  }
  // A number with the exponent e is a multiple of 2^(e - 134), and a sum of
  // multiples of 2^-126 is normal or zero.
  if (Min(exponent, panels_exponent) > 0 &&
      exponent + panels_exponent >= 2 * 134 - 126) {
    return MultiplyStrip(rows, product);
  }
  constexpr int kRows = 4;
  for (auto rest = product; rows > 0;) {
    const int64_t done = rows >= kRows ? kRows : 1;
    if (done == kRows) {
      MultiplyRows<kRows, DotPairs>(rest);
    } else {
      MultiplyRows<1, DotPairs>(rest);
    }
    rest.strip.data += done * rest.strip.pitch;
    rest.totals += done * rest.totals_pitch;
    rows -= done;
  }
}

// The last two strips share their rows evenly, because one of very few rows
// waits for its own sums.
SJ_INLINE int64_t StripHeight(int64_t rows_left) {
  if (rows_left <= kStripRows) return rows_left;
  return Min<int64_t>(CeilDiv<int64_t>(rows_left, 2), kStripRows);
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_PRODUCT_STRIP_H_
