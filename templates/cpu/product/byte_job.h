// What the library asks of the kernels of a CPU's exact product of bytes. As in
// job.h, it does all but the inner loops itself, and each job is a launch of
// one task. The kernels have no Config.
//
// The right factor is in ByteQuadBlocks. The left one is first cut into strips
// of a few rows, whose form is the kernels' own affair. Elements and zero
// points alike are made unsigned by kUnsigningBits.

#ifndef SHAPEJIT_TEMPLATES_CPU_PRODUCT_BYTE_JOB_H_
#define SHAPEJIT_TEMPLATES_CPU_PRODUCT_BYTE_JOB_H_

#include "templates/common/formats/byte_quads.h"

namespace sj::kernel {

using QuadBlock = ByteQuadBlock<uint8_t>;

constexpr int kByteStripRows = 6;
// The most columns of a job, and the distance between the rows of its sums.
constexpr int kByteBlockColumns = 128;

// The room for a strip of so many rows, and so many blocks deep. It is a
// multiple of 32 bytes. Size is an integer or a dim.
template <typename Size>
Size ByteStripBytes(const Size& rows, const Size& blocks) {
  return (blocks * (rows + 1) + 2) * 32;
}

// Asks CutByteStrip for a strip.
struct ByteCutJob {
  const uint8_t* left;
  int64_t row_stride;
  int64_t column_stride;
  int64_t rows;
  int64_t depth;
  uint8_t unsigning_bits;
  uint8_t zero;
  void* strip;
};

// Asks MultiplyByteStrip for the sums of a strip and some columns, with both
// zero points applied. The arrays have kByteBlockColumns in each row.
struct ByteProductJob {
  const void* strip;
  int64_t rows;
  const void* panels;
  int64_t panel_bytes;
  int64_t columns;
  const uint32_t* right_zeros;
  // Whether no strip has met these columns yet, so that they may still be in
  // main memory.
  bool is_first;
  // If not, where to go on prefetching the next columns. The job covers a
  // quarter of as many bytes as it reads.
  uint64_t ahead;
  uint32_t* column_sums;  // Room that lasts from the first strip to the last.
  uint32_t* sums;
  bool streams;  // Whether the columns are read once, and not worth caching.
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_PRODUCT_BYTE_JOB_H_
