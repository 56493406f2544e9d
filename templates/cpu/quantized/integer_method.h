// Multiplies by activations that have been rounded to int8. The sum over a run
// is an exact integer, which is then scaled and added in f32. multiply.h says
// what a method is.

#ifndef SHAPEJIT_TEMPLATES_CPU_QUANTIZED_INTEGER_METHOD_H_
#define SHAPEJIT_TEMPLATES_CPU_QUANTIZED_INTEGER_METHOD_H_

#include "templates/common/multiply_add.h"
#include "templates/cpu/quantized/job.h"
#include "templates/cpu/quantized/packed_run.h"

namespace sj::kernel::quantized {

template <typename C>
class IntegerMethod {
  static constexpr int kLength = PackedRun<C>::kLength;
  static constexpr bool kInShorts = C::kBits == 8 && !kFastDotBytes;
  static constexpr int kSteps = kLength / (kInShorts ? 2 : 4);

 public:
  using Activations = RoundedRun<C::kBits, kLength>;

  static constexpr int kStretchRuns = 4096 / C::kBits / kLength;
  static constexpr int kTileRows =
      kVectorBytes == 64                             ? 6
      : kVectorBytes == 32 || kVectorRegisters == 32 ? 4
                                                     : 2;

  // A row has the same sums either way, so what fills no tile may go alone.
  static SJ_INLINE int64_t LoneRows(const MultiplyJob& job) {
    const int64_t spare = job.rows % kTileRows;
    return spare <= 2 ? spare : 0;
  }

  struct Decoded {
    PanelWords codes[kSteps];
    PanelFloats scales;
    PanelFloats zeros;  // In units of the middle code.
  };

  static SJ_INLINE void Decode(const PackedRun<C>& run, Decoded& to) {
#pragma unroll
    for (int i = 0; i < PackedRun<C>::kLines; ++i) {
      if constexpr (C::kBits == 4) {
        to.codes[2 * i] = run.line(i) & 0x0f0f0f0f;
        to.codes[2 * i + 1] = (run.line(i) >> 4) & 0x0f0f0f0f;
      } else if constexpr (kInShorts) {
        to.codes[2 * i] = run.line(i) & 0x00ff00ff;
        to.codes[2 * i + 1] =
            BitCast<PanelWords>(AsLanesOf<uint16_t>(run.line(i)) >> 8);
      } else {
        to.codes[i] = run.line(i);
      }
    }
    to.scales = run.scales();
    if constexpr (kHasZeros<C>) to.zeros = run.zeros() * (1.F / kMiddleCode<C>);
  }

  static SJ_INLINE void AddLone(const PackedRun<C>& run, const Activations& row,
                                PanelFloats& totals) {
    Decoded weights;
    Decode(run, weights);
    PanelWords sums = 0;
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      sums = Step(weights, row, step, sums);
    }
    totals = AddScaled(sums, weights, row, totals);
  }

  static SJ_INLINE void AddTile(
      const Decoded (&strip)[kStripPanels],
      const Activations* const (&rows)[kTileRows], int64_t run,
      PanelFloats (&totals)[kTileRows][kStripPanels]) {
    PanelWords sums[kTileRows][kStripPanels] = {};
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
#pragma unroll
      for (int i = 0; i < kTileRows; ++i) {
#pragma unroll
        for (int p = 0; p < kStripPanels; ++p) {
          sums[i][p] = Step(strip[p], rows[i][run], step, sums[i][p]);
        }
      }
    }
#pragma unroll
    for (int i = 0; i < kTileRows; ++i) {
#pragma unroll
      for (int p = 0; p < kStripPanels; ++p) {
        totals[i][p] =
            AddScaled(sums[i][p], strip[p], rows[i][run], totals[i][p]);
      }
    }
  }

 private:
  using Dot =
      Choose<C::kBits == 4, DotNibbles, Choose<kInShorts, DotShorts, DotBytes>>;

  // Left to itself, the optimiser would make a tree of each sum, for which
  // there are too few registers.
  static SJ_INLINE PanelWords Step(const Decoded& weights,
                                   const Activations& row, int step,
                                   PanelWords sums) {
    if constexpr (kInShorts) {
      return Opaque(
          Dot::Step(weights.codes[step], PanelWords(row.shorts[step]), sums));
    } else {
      return Opaque(
          Dot::Step(weights.codes[step], PanelWords(row.bytes[step]), sums));
    }
  }

  static SJ_INLINE PanelFloats AddScaled(PanelWords sums,
                                         const Decoded& weights,
                                         const Activations& row,
                                         PanelFloats totals) {
    if constexpr (C::kBits == 4) sums = Dot::Total(sums);
    // These integers are below 2^24, and so exact.
    PanelFloats dots =
        __builtin_convertvector(AsLanesOf<int32_t>(sums), PanelFloats);
    if constexpr (kHasSignedCodes<C> || !kHasZeros<C>) dots += row.offset;
    if constexpr (kHasZeros<C>) {
      dots = MultiplyAdd(weights.zeros, PanelFloats(row.offset), dots);
    }
    return MultiplyAdd(dots, weights.scales * row.scale, totals);
  }
};

}  // namespace sj::kernel::quantized

#endif  // SHAPEJIT_TEMPLATES_CPU_QUANTIZED_INTEGER_METHOD_H_
