#include "ops/engines/quantized/panels.h"

#include <algorithm>
#include <cstring>

namespace sj {
namespace quantized_packing {
namespace {

using kernel::quantized::kCodeLineBytes;
using kernel::quantized::kCodeWordBytes;
using kernel::quantized::kPanelColumns;
using kernel::quantized::kSignFlip;
using kernel::quantized::Matrix;

int ZeroBytes(const Quantization& how) {
  return how.zero ? SizeOf(*how.zero) : 0;
}

int HeaderBytes(const Quantization& how) {
  return kPanelColumns * (SizeOf(how.scale) + ZeroBytes(how));
}

int RunBytes(const Quantization& how) {
  return kernel::quantized::RunLength(how.block_size) * how.bits / 8;
}

// The bytes of a row of codes that are in one block, with any padding.
int64_t BlockCodeBytes(const QuantizedPanels& panels) {
  const Quantization& how = panels.how;
  return how.by_column()
             ? kernel::CeilDiv<int64_t>(panels.code_bytes, RunBytes(how)) *
                   RunBytes(how)
             : how.block_size * how.bits / 8;
}

int64_t BlockBytes(const QuantizedPanels& panels) {
  return HeaderBytes(panels.how) + kPanelColumns * BlockCodeBytes(panels);
}

uint8_t FlipOf(const Quantization& how) {
  return how.code == DType::kI8 ? kSignFlip : 0;
}

// Copies one row of scales or zero points to its column of each header.
template <typename T>
void PackNumbersAs(const Matrix& from, int64_t row, int64_t blocks,
                   int64_t block_bytes, std::byte* to) {
  for (int64_t block = 0; block < blocks; ++block) {
    const T number = from.At<T>(row, block);
    std::memcpy(to + block * block_bytes + row % kPanelColumns * sizeof(T),
                &number, sizeof(T));
  }
}

void PackNumbers(const QuantizedPanels& panels, const Matrix& from, DType dtype,
                 int64_t row, std::byte* to) {
  const auto pack = SizeOf(dtype) == 1   ? PackNumbersAs<uint8_t>
                    : SizeOf(dtype) == 2 ? PackNumbersAs<uint16_t>
                                         : PackNumbersAs<uint32_t>;
  pack(from, row, panels.blocks, BlockBytes(panels), to);
}

// Where a byte of a block's codes is, counted from its column's first.
int64_t PlaceOfByte(int64_t byte) {
  return byte / kCodeWordBytes * kCodeLineBytes + byte % kCodeWordBytes;
}

void PackCodes(const QuantizedPanels& panels, const Matrix& from, int64_t row,
               std::byte* panel) {
  const int64_t each = std::min(BlockCodeBytes(panels), panels.code_bytes);
  const int64_t block_bytes = BlockBytes(panels);
  const int64_t in_words = from.column == 1 ? each / kCodeWordBytes : 0;
  const uint32_t flip = FlipOf(panels.how) * 0x01010101U;
  std::byte* const column =
      panel + HeaderBytes(panels.how) + row % kPanelColumns * kCodeWordBytes;
  for (int64_t block = 0; block < panels.blocks && each > 0; ++block) {
    const uint8_t* const bytes = &from.At<uint8_t>(row, block * each);
    std::byte* const to = column + block * block_bytes;
    for (int64_t i = 0; i < in_words; ++i) {
      uint32_t word;
      std::memcpy(&word, bytes + i * kCodeWordBytes, sizeof(word));
      word ^= flip;
      std::memcpy(to + i * kCodeLineBytes, &word, sizeof(word));
    }
    for (int64_t i = in_words * kCodeWordBytes; i < each; ++i) {
      to[PlaceOfByte(i)] =
          static_cast<std::byte>(bytes[i * from.column] ^ flip);
    }
  }
}

}  // namespace
}  // namespace quantized_packing

Dim QuantizedPanelBytes(const Quantization& how, const Dim& code_bytes,
                        const Dim& blocks) {
  const int run = quantized_packing::RunBytes(how);
  return blocks * quantized_packing::HeaderBytes(how) +
         CeilDiv(code_bytes, run) * (run * kernel::quantized::kPanelColumns);
}

int64_t QuantizedPanels::PanelBytes() const {
  return blocks * quantized_packing::BlockBytes(*this);
}

void QuantizedPanels::Pack(const kernel::quantized::Tensors& weights,
                           kernel::Interval panels, std::byte* to) const {
  using kernel::quantized::kPanelColumns;
  const int64_t bytes = PanelBytes();
  const bool has_padding = code_bytes % quantized_packing::RunBytes(how) != 0;
  for (int64_t panel = panels.begin; panel < panels.end; ++panel, to += bytes) {
    const int64_t top = panel * kPanelColumns;
    const int64_t end = std::min(top + kPanelColumns, rows);
    if (has_padding || end - top < kPanelColumns) std::memset(to, 0, bytes);
    for (int64_t row = top; row < end; ++row) {
      quantized_packing::PackCodes(*this, weights.codes, row, to);
      quantized_packing::PackNumbers(*this, weights.scales, how.scale, row, to);
      if (!how.zero) continue;
      quantized_packing::PackNumbers(*this, weights.zeros, *how.zero, row,
                                     to + kPanelColumns * SizeOf(how.scale));
    }
  }
}

void QuantizedPanels::Unpack(const std::byte* packed, Part part,
                             std::byte* to) const {
  using kernel::quantized::kCodeWordBytes;
  using kernel::quantized::kPanelColumns;
  const int64_t block_bytes = quantized_packing::BlockBytes(*this);
  const std::byte flip{quantized_packing::FlipOf(how)};
  const int64_t each =
      std::min(quantized_packing::BlockCodeBytes(*this), code_bytes);
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t column = row % kPanelColumns;
    for (int64_t block = 0; block < blocks; ++block) {
      const std::byte* from =
          packed + (row / kPanelColumns * blocks + block) * block_bytes;
      if (part == Part::kCodes) {
        from += quantized_packing::HeaderBytes(how) + column * kCodeWordBytes;
        for (int64_t i = 0; i < each; ++i) {
          *to++ = from[quantized_packing::PlaceOfByte(i)] ^ flip;
        }
        continue;
      }
      if (part == Part::kZeros) from += kPanelColumns * SizeOf(how.scale);
      const int size = SizeOf(part == Part::kZeros ? *how.zero : how.scale);
      to = std::copy_n(from + column * size, size, to);
    }
  }
}

}  // namespace sj
