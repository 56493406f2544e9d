// Reads the format of common/formats/quantized_panels.h, a vector at a time.

#ifndef SHAPEJIT_TEMPLATES_CPU_QUANTIZED_PACKED_RUN_H_
#define SHAPEJIT_TEMPLATES_CPU_QUANTIZED_PACKED_RUN_H_

#include "templates/common/quantized/codes.h"
#include "templates/cpu/isa/isa.h"
#include "templates/cpu/isa/opaque.h"
#include "templates/cpu/lanes.h"
#include "templates/cpu/prefetch.h"

namespace sj::kernel::quantized {

using PanelWords = Lanes<uint32_t, kPanelColumns>;
using PanelFloats = Lanes<float, kPanelColumns>;

template <typename T>
SJ_INLINE PanelFloats LoadPanelFloats(const uint8_t* bytes) {
  const auto* const numbers = reinterpret_cast<const T*>(bytes);
  if constexpr (kWidensInLanes<T>) {
    return LoadLanes<float, kPanelColumns>(numbers);
  } else {
    float wide[kPanelColumns];
    for (int j = 0; j < kPanelColumns; ++j) wide[j] = Widen(numbers[j]);
    return LoadLanes<float, kPanelColumns>(wide);
  }
}

// One run of one panel.
template <typename C>
class PackedRun {
 public:
  static constexpr int kLength = RunLength(C::kBlockSize);
  static constexpr int kLines = kLength * C::kBits / (8 * kCodeWordBytes);
  static constexpr int kCodeBytes = kLines * kCodeLineBytes;
  static constexpr int kScaleBytes = kPanelColumns * sizeof(typename C::Scale);
  static constexpr int kZeroBytes =
      kHasZeros<C> * kPanelColumns *
      sizeof(Choose<kHasZeros<C>, typename C::Zero, char>);
  static constexpr int kHeaderBytes = kScaleBytes + kZeroBytes;
  // The most bytes from one run to the next.
  static constexpr int kPitch =
      kCodeBytes + (C::kBlockSize == kByColumn ? 0 : kHeaderBytes);

  SJ_INLINE PackedRun(const uint8_t* panel, uint64_t index) {
    const uint64_t block = C::kBlockSize == kByColumn ? 0 : index / kBlockRuns;
    header_ = panel + block * (kHeaderBytes + kBlockRuns * kCodeBytes);
    codes_ = panel + (block + 1) * kHeaderBytes + index * kCodeBytes;
  }

  SJ_INLINE PanelFloats scales() const {
    return LoadPanelFloats<typename C::Scale>(header_);
  }
  SJ_INLINE PanelFloats zeros() const {
    return LoadPanelFloats<typename C::Zero>(header_ + kScaleBytes);
  }
  SJ_INLINE PanelWords line(int index) const {
    return LoadLanes<uint32_t, kPanelColumns>(
        reinterpret_cast<const uint32_t*>(codes_ + index * kCodeLineBytes));
  }

  // Gives one column's bytes of codes, as they were before they were packed.
  SJ_INLINE BlockOfWeights<C> CopyColumn(int column, uint8_t* bytes) const {
    constexpr uint32_t kFlip = kHasSignedCodes<C> ? kSignFlip * 0x01010101U : 0;
    const auto* const words = reinterpret_cast<const uint32_t*>(codes_);
#pragma unroll
    for (int i = 0; i < kLines; ++i) {
      const uint32_t word = words[i * kPanelColumns + column] ^ kFlip;
      __builtin_memcpy(bytes + i * kCodeWordBytes, &word, sizeof(word));
    }
    const Tensors header = {.scales = {header_, 1, 0},
                            .zeros = {header_ + kScaleBytes, 1, 0}};
    return {header, column, 0};
  }

  // Asks for what lies so much further on, whether or not that exists.
  SJ_INLINE void Prefetch(int64_t distance, bool streams = false) const {
#pragma unroll
    for (int i = 0; i < kPitch; i += kLineBytes) {
      PrefetchWeights(codes_ + distance + i, streams);
    }
  }

 private:
  static constexpr uint64_t kBlockRuns = kRoundedTogether<C> / kLength;

  const uint8_t* header_;
  const uint8_t* codes_;
};

// A strip is the panels that a tile of many rows takes: two vectors at least.
constexpr int kStripPanels = kVectorLanes<float> == kPanelColumns ? 2 : 1;

}  // namespace sj::kernel::quantized

#endif  // SHAPEJIT_TEMPLATES_CPU_QUANTIZED_PACKED_RUN_H_
