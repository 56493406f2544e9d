#include "ops/engines/product/weight_format.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "ops/engines/product/matmul_geometry.h"
#include "templates/common/formats/bf16_pairs.h"
#include "templates/common/formats/byte_quads.h"
#include "templates/common/formats/panels.h"
#include "templates/cpu/copy_matrix.h"
#include "templates/cpu/product/job.h"

namespace sj {
namespace {

template <typename T>
kernel::Strided<T> ElementsOfMatrix(const TensorView& matrix) {
  const DimArray strides = matrix.Strides();
  return {reinterpret_cast<T*>(matrix.data), strides[0], strides[1]};
}

template <typename Block>
void PackPanels(const TensorView& matrix, int64_t first, int64_t end,
                std::byte* packed) {
  using Element = typename Block::Element;
  constexpr int64_t kPositions = Block::kPositions;
  constexpr int64_t kColumns = Block::kColumns;
  // A tile is several panels wide, so that memory is read in long runs
  // whichever dim is contiguous.
  constexpr int64_t kTileRows = 64;
  constexpr int64_t kTilePanels = 8;
  static_assert(kTileRows % kPositions == 0);
  const auto from = ElementsOfMatrix<const Element>(matrix);
  const int64_t depth = matrix.sizes[0];
  const int64_t blocks = kernel::CeilDiv(depth, kPositions);

  const auto pack_piece = [&](int64_t panel, int64_t top) {
    std::array<Element, kTileRows * kColumns> piece;
    const int64_t side = panel * kColumns;
    const int64_t rows = std::min(kTileRows, depth - top);
    const int64_t columns = std::min(kColumns, matrix.sizes[1] - side);
    if (rows % kPositions != 0 || columns < kColumns) piece.fill(Element{});
    kernel::CopyMatrix<Element>(
        {piece.data(), kColumns, 1},
        {from.At(top, side), from.row_stride, from.stride}, rows, columns);
    Block* to =
        reinterpret_cast<Block*>(packed) + panel * blocks + top / kPositions;
    for (int64_t k = 0; k < rows; k += kPositions) {
      (to++)->Encode(&piece[k * kColumns]);
    }
  };
  for (int64_t left = first; left < end; left += kTilePanels) {
    const int64_t right = std::min(left + kTilePanels, end);
    for (int64_t top = 0; top < depth; top += kTileRows) {
      for (int64_t panel = left; panel < right; ++panel) pack_piece(panel, top);
    }
  }
}

template <typename Block>
void UnpackPanels(const std::byte* packed, const TensorView& matrix) {
  const auto to = ElementsOfMatrix<typename Block::Element>(matrix);
  const int64_t depth = matrix.sizes[0];
  const int64_t columns = matrix.sizes[1];
  for (int64_t side = 0; side < columns; side += Block::kColumns) {
    const int width = std::min<int64_t>(Block::kColumns, columns - side);
    for (int64_t top = 0; top < depth; top += Block::kPositions) {
      const int height = std::min<int64_t>(Block::kPositions, depth - top);
      Block block;
      std::memcpy(&block, packed, sizeof(block));
      packed += sizeof(block);
      for (int k = 0; k < height; ++k) {
        for (int j = 0; j < width; ++j) {
          *to.At(top + k, side + j) = block.Decode(k, j);
        }
      }
    }
  }
}

template <typename Block>
void UnpackColumn(const std::byte* packed, int64_t depth, int64_t column,
                  std::byte* to) {
  const int64_t blocks = kernel::CeilDiv<int64_t>(depth, Block::kPositions);
  const Block* const panel = reinterpret_cast<const Block*>(packed) +
                             column / Block::kColumns * blocks;
  auto* const elements = reinterpret_cast<typename Block::Element*>(to);
  for (int64_t k = 0; k < depth; ++k) {
    elements[k] = panel[k / Block::kPositions].Decode(k % Block::kPositions,
                                                      column % Block::kColumns);
  }
}

template <typename Block>
constexpr WeightFormat FormatOf(
    const char* name, DType dtype, DTypeSet products, const char* block,
    const char* header = "common/formats/panels.h") {
  return {.name = name,
          .dtype = dtype,
          .products = products,
          .block = block,
          .header = header,
          .block_positions = Block::kPositions,
          .block_columns = Block::kColumns,
          .block_bytes = sizeof(Block),
          .pack = PackPanels<Block>,
          .unpack = UnpackPanels<Block>,
          .unpack_column = UnpackColumn<Block>};
}

constexpr auto kWeightFormats = [] {
  using enum DType;
  using kernel::PanelBlock;
  return std::array{
      FormatOf<PanelBlock<float>>("f32_panels", kF32, {kF32},
                                  "PanelBlock<float>"),
      FormatOf<PanelBlock<double>>("f64_panels", kF64, {kF64},
                                   "PanelBlock<double>"),
      FormatOf<PanelBlock<kernel::Half>>("f16_panels", kF16, {kF16, kF32},
                                         "PanelBlock<Half>"),
      FormatOf<kernel::BFloat16PairBlock>("bf16_pairs", kBF16, {kBF16, kF32},
                                          "BFloat16PairBlock",
                                          "common/formats/bf16_pairs.h"),
      FormatOf<PanelBlock<uint8_t>>("u8_panels", kU8,
                                    {kU8, kI16, kI32, kF16, kF32},
                                    "PanelBlock<uint8_t>"),
      FormatOf<PanelBlock<int8_t>>("i8_panels", kI8,
                                   {kI8, kI16, kI32, kF16, kF32},
                                   "PanelBlock<int8_t>"),
      FormatOf<PanelBlock<int16_t>>("i16_panels", kI16, {kI16, kI32, kF32},
                                    "PanelBlock<int16_t>"),
      FormatOf<PanelBlock<int32_t>>("i32_panels", kI32, {kI32},
                                    "PanelBlock<int32_t>"),
      FormatOf<PanelBlock<int64_t>>("i64_panels", kI64, {kI64},
                                    "PanelBlock<int64_t>"),
      FormatOf<kernel::ByteQuadBlock<uint8_t>>("u8_quads", kU8, {},
                                               "ByteQuadBlock<uint8_t>",
                                               "common/formats/byte_quads.h"),
      FormatOf<kernel::ByteQuadBlock<int8_t>>("i8_quads", kI8, {},
                                              "ByteQuadBlock<int8_t>",
                                              "common/formats/byte_quads.h"),
  };
}();
static_assert(std::ranges::all_of(kWeightFormats, [](const WeightFormat& each) {
  return !each.products.Contains(each.dtype) ||
         kernel::kStretchGranule % each.block_positions == 0;
}));

}  // namespace

TensorType WeightFormat::PackedType(const Dim& depth,
                                    const Dim& columns) const {
  return {DType::kU8,
          {CeilDiv(columns, block_columns), CeilDiv(depth, block_positions),
           block_bytes}};
}

absl::Span<const WeightFormat> WeightFormats() { return kWeightFormats; }

const WeightFormat& WeightFormatNamed(absl::string_view name) {
  return *std::ranges::find(kWeightFormats, name, &WeightFormat::name);
}

const WeightFormat& ByteQuadFormat(DType dtype) {
  return WeightFormatNamed(dtype == DType::kI8 ? "i8_quads" : "u8_quads");
}

const WeightFormat* ChooseWeightFormat(const Call& product,
                                       const Target& target) {
  const TensorType& right = product.Tensor("other").type;
  if (target.is_gpu() ||
      !IsWorthPacking(right.shape[0].offset(), right.shape[1].offset())) {
    return nullptr;
  }
  if (product.op().name == "int_matmul") return &ByteQuadFormat(right.dtype);
  const DType dtype = Promote(product.Tensor("input").type.dtype, right.dtype);
  for (const WeightFormat& format : kWeightFormats) {
    if (format.dtype == right.dtype && format.products.Contains(dtype)) {
      return &format;
    }
  }
  return nullptr;
}

}  // namespace sj
