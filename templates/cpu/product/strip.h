// The inner loops of the matrix product: a strip of a few rows of the left
// factor, times packed panels of the right one. They prefetch all that is used
// next, so that the multipliers never wait for memory.

#ifndef SHAPEJIT_TEMPLATES_CPU_PRODUCT_STRIP_H_
#define SHAPEJIT_TEMPLATES_CPU_PRODUCT_STRIP_H_

#include "templates/common/matmul_args.h"
#include "templates/cpu/memory.h"
#include "templates/cpu/product/register_tile.h"

namespace sj::kernel {

// Each row takes a general register, of which x86 has too few for more than 8.
// Products that are not fused with their sums take vector registers too.
constexpr int kStripRows = kFastFma ? Min(kTileRows, 8) : 4;

// What one step reads of a panel.
constexpr int kStepBytes = kTileVectors * kVectorBytes;
// The steps in a round of the inner loop, and the prefetches that let two
// strips between them fetch as much of the right factor as each one reads.
constexpr int kRoundSteps = 4;
constexpr int kRoundPrefetches = kRoundSteps * kStepBytes / kLineBytes / 2;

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

// The strip's rows of a tensor that is used once their sums are known. Each
// tile prefetches its own columns. Distances are in bytes.
struct ResultRows {
  uint64_t address;
  int64_t row_step;
  int64_t column_step;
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

  SJ_INLINE void MovePrefetches(int64_t rows) {
    ahead.address += rows * ahead.row_step;
#pragma clang loop vectorize(disable)
    for (int r = 0; r < result_count; ++r) {
      results[r].address += rows * results[r].row_step;
    }
  }

  Strip<Factor> strip;
  const Factor* panels;
  int64_t panel_length;  // The positions from one panel to the next.
  int64_t length;
  int64_t columns;
  Total* totals;
  int64_t totals_pitch;
  bool adds;  // If false, the totals are overwritten.
  Ahead ahead;
  int result_count;
  ResultRows results[kMatmulMaxTensors - kMatmulOutput];
};

template <auto kDot, typename Tile, typename Factor>
SJ_INLINE void AddStep(Tile& tile, const Factor* strip, int64_t pitch,
                       const Factor* panel) {
  if constexpr (kSame<Factor, BFloat16>) {
    tile.template AddPairs<kDot>(strip, pitch, panel);
  } else {
    tile.AddStep(strip, pitch, panel);
  }
}

// Adds the product of a strip and a panel over `length` positions, and moves
// `ahead` on by a step for each prefetch.
template <int kStep, auto kDot, typename Tile, typename Factor>
SJ_INLINE void AddRun(Tile& tile, const Factor* strip, int64_t pitch,
                      const Factor* panel, int64_t length, uint64_t& ahead,
                      int64_t ahead_step) {
  constexpr int kWidth = kStepBytes / kStep / sizeof(Factor);
  int64_t k = 0;
  for (; k + kRoundSteps * kStep <= length; k += kRoundSteps * kStep) {
#pragma unroll
    for (int i = 0; i < kRoundPrefetches; ++i, ahead += ahead_step) {
      Prefetch(ahead);
    }
    // Among the steps, these would make the compiler spill the sums.
    const char* const round = reinterpret_cast<const char*>(panel + k * kWidth);
#pragma unroll
    for (int i = 0; i < kRoundSteps * kStepBytes; i += kLineBytes) {
      __builtin_prefetch(round + kPanelLead * kStepBytes + i);
    }
#pragma unroll
    for (int i = 0; i < kRoundSteps * kStep; i += kStep) {
      AddStep<kDot>(tile, strip + k + i, pitch, panel + (k + i) * kWidth);
    }
  }
  for (; k < length; k += kStep) {
    AddStep<kDot>(tile, strip + k, pitch, panel + k * kWidth);
  }
}

// kDot is for factors that are packed as pairs.
template <int kRows, auto kDot = DotNormalPairs, typename Factor,
          typename Total>
SJ_OUTLINE void MultiplyRows(const StripProduct<Factor, Total>& p) {
  constexpr int kWidth = kTileColumns<Total>;
  uint64_t share = p.ahead.address;
  for (int64_t j = 0; j < p.columns; j += kWidth, share += p.ahead.panel_step) {
    for (int r = 0; r < p.result_count; ++r) {
      const ResultRows& rows = p.results[r];
#pragma unroll
      for (int i = 0; i < kRows; ++i) {
        Prefetch(rows.address + i * rows.row_step + j * rows.column_step);
      }
    }
    RegisterTile<Total, kRows> tile;
    uint64_t ahead = share;
    const Factor* strip = p.strip.data;
    const Factor* panel = p.panels + j * p.panel_length;
    int64_t run = p.strip.first_run;
    for (int64_t left = p.length; left > 0; run = Min(p.strip.run, left)) {
      AddRun<StripProduct<Factor, Total>::kStep, kDot>(
          tile, strip, p.strip.pitch, panel, run, ahead, p.ahead.step);
      strip += run + p.strip.gap;
      panel += run * kWidth;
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
