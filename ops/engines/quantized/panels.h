// Packs quantised weights in the format of
// templates/common/formats/quantized_panels.h, and takes them out again.

#ifndef SHAPEJIT_OPS_ENGINES_QUANTIZED_PANELS_H_
#define SHAPEJIT_OPS_ENGINES_QUANTIZED_PANELS_H_

#include <cstddef>
#include <cstdint>

#include "ops/engines/quantized/quantization.h"
#include "templates/cpu/share.h"

namespace sj {

// What one panel takes, given the sizes of a row of codes and of scales.
Dim QuantizedPanelBytes(const Quantization& how, const Dim& code_bytes,
                        const Dim& blocks);

// The packed form of weights of known sizes. All memory is the host's.
struct QuantizedPanels {
  // In the order of the inputs of pack_quantized.
  enum class Part : uint8_t { kCodes, kScales, kZeros };

  int64_t PanelBytes() const;

  // Writes every byte of these panels. The first of them is at `to`.
  void Pack(const kernel::quantized::Tensors& weights, kernel::Interval panels,
            std::byte* to) const;
  // Undoes that exactly, for one tensor, which is contiguous at `to`.
  void Unpack(const std::byte* packed, Part part, std::byte* to) const;

  friend bool operator==(const QuantizedPanels&,
                         const QuantizedPanels&) = default;

  Quantization how;
  int64_t rows;
  int64_t code_bytes;  // In a row.
  int64_t blocks;      // In a row.
};

}  // namespace sj

#endif  // SHAPEJIT_OPS_ENGINES_QUANTIZED_PANELS_H_
