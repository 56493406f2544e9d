// Quantised weights as a CPU's products read them.
//
// A panel holds 16 rows of the weights, which are columns of a product, and is
// a series of blocks. A block has a scale for each column, then a zero point
// for each if there are any, and then lines of codes. A line has a word for
// each column: four neighbouring bytes of its row of codes. So a vector's lanes
// are columns, and no sum goes across lanes.
//
// Codes of i8 are held with 128 added. Where the weights have no such column,
// or a row no such byte, there are zeros.

#ifndef SHAPEJIT_TEMPLATES_COMMON_FORMATS_QUANTIZED_PANELS_H_
#define SHAPEJIT_TEMPLATES_COMMON_FORMATS_QUANTIZED_PANELS_H_

#include "templates/common/base.h"

namespace sj::kernel::quantized {

constexpr int kPanelColumns = 16;
constexpr int kCodeWordBytes = 4;
constexpr int kCodeLineBytes = kPanelColumns * kCodeWordBytes;
// What turns a code of i8 into the byte that is held, and back.
constexpr uint8_t kSignFlip = 0x80;

// Here and in Configs, the block size of weights that have one block in a row.
constexpr int64_t kByColumn = 0;

// Products take so many positions at a time. A run lies within a block, and a
// block that is a whole row is padded to whole runs.
constexpr int RunLength(int64_t block_size) {
  return block_size == 16 ? 16 : 32;
}

}  // namespace sj::kernel::quantized

#endif  // SHAPEJIT_TEMPLATES_COMMON_FORMATS_QUANTIZED_PANELS_H_
