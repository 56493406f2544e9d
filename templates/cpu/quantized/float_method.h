// Multiplies by activations in f32. multiply.h says what a method is.

#ifndef SHAPEJIT_TEMPLATES_CPU_QUANTIZED_FLOAT_METHOD_H_
#define SHAPEJIT_TEMPLATES_CPU_QUANTIZED_FLOAT_METHOD_H_

#include "templates/common/multiply_add.h"
#include "templates/cpu/quantized/job.h"
#include "templates/cpu/quantized/packed_run.h"

namespace sj::kernel::quantized {

// Gives the codes of a run less their zero points, as floats.
//
// No integer is converted. A float of the right exponent has a last place of 1
// where a code's lowest bit is, and so is a power of two plus that code. One
// mask picks both the code and the exponent, and one subtraction takes off both
// the power and a zero point that is an integer.
template <typename C>
class CenteredCodes {
 public:
  static constexpr int kInLine = 8 * kCodeWordBytes / C::kBits;

  SJ_INLINE explicit CenteredCodes(const PackedRun<C>& run) {
    PanelFloats whole =
        kHasSignedCodes<C> || !kHasZeros<C> ? kMiddleCode<C> : 0;
    if constexpr (kIsFloat<typename C::Zero>) {
      fractional_ = run.zeros();
    } else if constexpr (kHasZeros<C>) {
      whole += run.zeros();
    }
#pragma unroll
    for (int i = 0; i < kInHalf; ++i) {
      origins_[i] = whole + BitCast<float>(ExponentFor(i));
    }
  }

  // Position `k` of a line.
  SJ_INLINE PanelFloats At(PanelWords line, int k) const {
    constexpr uint32_t kAnyExponent = 0x7f800000;
    constexpr uint32_t kCodeMask = (1 << C::kBits) - 1;
    const int place = k % kInHalf;
    const PanelWords half =
        Opaque((k < kInHalf ? line : line >> 16) | kAnyExponent);
    const PanelFloats codes =
        BitCast<PanelFloats>(
            half & (ExponentFor(place) | kCodeMask << (place * C::kBits))) -
        origins_[place];
    return kIsFloat<typename C::Zero> ? codes - fractional_ : codes;
  }

 private:
  static constexpr int kInHalf = kInLine / 2;

  // The bits of 2^23, over the value of the lowest bit of the code at `place`.
  static constexpr uint32_t ExponentFor(int place) {
    return (127 + 23 - place * C::kBits) << 23;
  }

  PanelFloats origins_[kInHalf];
  PanelFloats fractional_ = 0;
};

template <typename C>
class FloatMethod {
  static constexpr int kLength = PackedRun<C>::kLength;
  static constexpr int kInLine = CenteredCodes<C>::kInLine;

 public:
  struct Activations {
    float numbers[kLength];
  };

  static constexpr int kStretchRuns = 256 / kLength;
  static constexpr int kTileRows =
      kVectorBytes >= 32 || kVectorRegisters == 32 ? 6 : 2;

  // A tile scales each weight, and a lone row each run, so all go one way.
  static SJ_INLINE int64_t LoneRows(const MultiplyJob& job) {
    return job.all_rows <= 2 ? job.rows : 0;
  }

  struct Decoded {
    PanelFloats weights[kLength];
  };

  static SJ_INLINE void Decode(const PackedRun<C>& run, Decoded& to) {
    const CenteredCodes<C> codes(run);
    const PanelFloats scales = run.scales();
    for (int i = 0; i < PackedRun<C>::kLines; ++i) {
      const PanelWords line = run.line(i);
#pragma unroll
      for (int k = 0; k < kInLine; ++k) {
        to.weights[i * kInLine + k] = codes.At(line, k) * scales;
      }
    }
  }

  static SJ_INLINE void AddLone(const PackedRun<C>& run, const Activations& row,
                                PanelFloats& totals) {
    const CenteredCodes<C> codes(run);
    // Each multiply-add of one sum waits for the one before.
    PanelFloats sums[2] = {};
    for (int i = 0; i < PackedRun<C>::kLines; ++i) {
      const PanelWords line = run.line(i);
#pragma unroll
      for (int k = 0; k < kInLine; ++k) {
        sums[k % 2] =
            MultiplyAdd(codes.At(line, k),
                        PanelFloats(row.numbers[i * kInLine + k]), sums[k % 2]);
      }
    }
    totals = MultiplyAdd(sums[0] + sums[1], run.scales(), totals);
  }

  static SJ_INLINE void AddTile(
      const Decoded (&strip)[kStripPanels],
      const Activations* const (&rows)[kTileRows], int64_t run,
      PanelFloats (&totals)[kTileRows][kStripPanels]) {
#pragma unroll 4
    for (int k = 0; k < kLength; ++k) {
#pragma unroll
      for (int i = 0; i < kTileRows; ++i) {
#pragma unroll
        for (int p = 0; p < kStripPanels; ++p) {
          totals[i][p] =
              MultiplyAdd(strip[p].weights[k],
                          PanelFloats(rows[i][run].numbers[k]), totals[i][p]);
        }
      }
    }
  }
};

}  // namespace sj::kernel::quantized

#endif  // SHAPEJIT_TEMPLATES_CPU_QUANTIZED_FLOAT_METHOD_H_
