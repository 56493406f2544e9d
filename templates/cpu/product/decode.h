// Reads the blocks of a weight format as vectors of totals. Any format works
// through its scalar Decode, and an overload here makes it fast.

#ifndef SHAPEJIT_TEMPLATES_CPU_PRODUCT_DECODE_H_
#define SHAPEJIT_TEMPLATES_CPU_PRODUCT_DECODE_H_

#include "templates/common/formats/bf16_pairs.h"
#include "templates/common/formats/panels.h"
#include "templates/cpu/lanes.h"

namespace sj::kernel {

template <typename Total>
using PanelRow = Lanes<Total, kPanelColumns<Total>>;

// All the columns of a block at one of its positions.
template <typename Total, typename Block>
SJ_INLINE PanelRow<Total> DecodeRow(const Block& block, int position) {
  Total row[Block::kColumns];
  for (int j = 0; j < Block::kColumns; ++j) {
    row[j] = Convert<Total>(block.Decode(position, j));
  }
  return LoadLanes<Total, Block::kColumns>(row);
}

template <typename Total, typename T>
  requires kWidensInLanes<T>
SJ_INLINE PanelRow<Total> DecodeRow(const PanelBlock<T>& block,
                                    int /*position*/) {
  return LoadLanes<Total, kPanelColumns<T>>(block.elements);
}

template <typename Total>
SJ_INLINE PanelRow<Total> DecodeRow(const BFloat16PairBlock& block,
                                    int position) {
  const auto pairs = LoadLanes<uint32_t, kPanelColumns<Total>>(block.pairs);
  return BitCast<PanelRow<Total>>(position == 0 ? pairs << 16
                                                : pairs & 0xffff0000);
}

// Widens whole blocks to [count * kPositions, kColumns] totals.
template <typename Total, typename Block>
SJ_INLINE void DecodeBlocks(const Block* blocks, int64_t count, Total* to) {
#pragma unroll 2
  for (int64_t i = 0; i < count; ++i) {
#pragma unroll
    for (int k = 0; k < Block::kPositions; ++k, to += Block::kColumns) {
      StoreLanes(to, DecodeRow<Total>(blocks[i], k));
    }
  }
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_PRODUCT_DECODE_H_
