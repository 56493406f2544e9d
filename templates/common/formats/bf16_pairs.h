// The weight format for bf16, in which each column's elements at two positions
// share a 32-bit word. A shift or a mask widens either one, and a dot product
// of pairs takes both as they are. panels.h says what all formats have in
// common.

#ifndef SHAPEJIT_TEMPLATES_COMMON_FORMATS_BF16_PAIRS_H_
#define SHAPEJIT_TEMPLATES_COMMON_FORMATS_BF16_PAIRS_H_

#include "templates/common/formats/panels.h"
#include "templates/common/numeric.h"

namespace sj::kernel {

struct BFloat16PairBlock {
  using Element = BFloat16;
  static constexpr int kPositions = 2;
  static constexpr int kColumns = kPanelColumns<BFloat16>;

  SJ_INLINE void Encode(const BFloat16* __restrict from) {
    for (int j = 0; j < kColumns; ++j) {
      pairs[j] = static_cast<uint32_t>(from[j]) |
                 static_cast<uint32_t>(from[kColumns + j]) << 16;
    }
  }
  SJ_INLINE BFloat16 Decode(int position, int column) const {
    return static_cast<BFloat16>(pairs[column] >> 16 * position & 0xffff);
  }

  uint32_t pairs[kColumns];  // The first position is in the lower half.
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_FORMATS_BF16_PAIRS_H_
