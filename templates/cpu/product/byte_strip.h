// Cuts the left factor of a product of bytes into strips.
//
// A strip is a list of pieces, each of which has a signed byte for every row at
// the positions of one block of the right factor. Where the processor has a dot
// product of bytes, there is one piece for each block.
//
// AVX2 has none. Its fastest step adds pairs of products in 16 bits, which two
// large ones overflow. But it is the distance from the zero point that counts,
// and in most activations that is small. So a piece holds those distances if no
// right factor could make a block's sums overflow. Otherwise there are two, for
// their low four bits and for the rest, which never can. The data decides only
// the speed.

#ifndef SHAPEJIT_TEMPLATES_CPU_PRODUCT_BYTE_STRIP_H_
#define SHAPEJIT_TEMPLATES_CPU_PRODUCT_BYTE_STRIP_H_

#include "templates/cpu/isa/isa.h"
#include "templates/cpu/lanes.h"
#include "templates/cpu/product/byte_job.h"
#include "templates/cpu/task.h"

namespace sj::kernel::bytes {

constexpr int kPositions = QuadBlock::kPositions;

// The pieces follow.
struct alignas(32) StripHead {
  int64_t pieces;
  // What is to be added to each byte to make it a distance from the zero point.
  uint32_t shift;
  uint32_t row_sums[kByteStripRows];  // Of those distances.
};

// The bytes of each row follow.
struct alignas(kPositions) PieceHead {
  int64_t offset;   // Of its block in a panel, in bytes.
  uint32_t weight;  // What its sums count for, as an i16 in each half.
};
static_assert(sizeof(StripHead) == 64 && sizeof(PieceHead) == kPositions);

using Distances = Lanes<int16_t, kPositions>;

// Of a row at a block's positions. Past the last they are 0.
SJ_INLINE Distances LoadDistances(const ByteCutJob& job, int64_t row,
                                  int64_t first) {
  using Elements = Lanes<uint8_t, kPositions>;
  const uint8_t* const from =
      job.left + row * job.row_stride + first * job.column_stride;
  Elements elements;
  if (job.column_stride == 1 && first + kPositions <= job.depth) {
    elements = LoadLanes<uint8_t, kPositions>(from);
  } else {
    uint8_t some[kPositions];
    __builtin_memset(some, job.zero ^ job.unsigning_bits, sizeof(some));
#pragma clang loop vectorize(disable)
    for (int k = 0; k < Min<int64_t>(kPositions, job.depth - first); ++k) {
      some[k] = from[k * job.column_stride];
    }
    elements = LoadLanes<uint8_t, kPositions>(some);
  }
  return __builtin_convertvector(elements ^ job.unsigning_bits, Distances) -
         static_cast<int16_t>(job.zero);
}

// A 16-bit sum meets the first two positions of each quad, or the last two. For
// either half, these are the sums of the positive distances and of the
// magnitudes of the negative ones, in pairs that are yet to be added.
struct Reach {
  SJ_INLINE explicit Reach(Distances distances) {
    const Distances up = __builtin_elementwise_max(distances, Distances());
    const Distances down = up - distances;
    const auto a = AsLanesOf<uint64_t>(up);
    const auto b = AsLanesOf<uint64_t>(down);
    const auto both = __builtin_shufflevector(a, b, 0, 4, 2, 6) +
                      __builtin_shufflevector(a, b, 1, 5, 3, 7);
    const auto pairs = AsLanesOf<uint32_t>(both.lo + both.hi);
    sums = (pairs & 0xffff) + (pairs >> 16);
  }

  Lanes<uint32_t, 4> sums;  // Up in each half, and then down.
};

class StripCutter {
 public:
  SJ_INLINE explicit StripCutter(const ByteCutJob& job)
      : job_(job),
        head_(*static_cast<StripHead*>(job.strip)),
        next_(reinterpret_cast<PieceHead*>(&head_ + 1)) {}

  SJ_INLINE void Run() {
    Lanes<uint32_t, 4> totals[kByteStripRows] = {};
    const int16_t shift = kSumsInShorts ? 0 : 128 - job_.zero;
    for (int64_t first = 0; first < job_.depth; first += kPositions) {
      Lanes<uint32_t, 4> any = {};
      AddPiece(first, 1, [&](int64_t row, Distances distances) {
        const Reach reach(distances);
        totals[row] += reach.sums;
        any |= reach.sums;
        return distances - shift;
      });
      // 127 times the greatest u8 fits an i16, and 127 itself an i8.
      if (kSumsInShorts && __builtin_reduce_or(any) > 127) Split(first);
    }
    head_.pieces = pieces_;
    head_.shift = shift;
    for (int row = 0; row < kByteStripRows; ++row) {
      const auto total = totals[row];
      head_.row_sums[row] = total[0] + total[1] - total[2] - total[3];
    }
  }

 private:
  template <typename Choose>
  SJ_INLINE void AddPiece(int64_t first, uint32_t weight, Choose choose) {
    *next_++ = {first * QuadBlock::kColumns, weight * 0x10001};
    for (int64_t row = 0; row < job_.rows; ++row) {
      StoreLanes(next_++, __builtin_convertvector(
                              choose(row, LoadDistances(job_, row, first)),
                              Lanes<int8_t, kPositions>));
    }
    ++pieces_;
  }

  // Replaces the last piece. Eight numbers from -16 to 15 reach at most 128,
  // and 128 times the greatest u8 fits an i16.
  SJ_INLINE void Split(int64_t first) {
    next_ -= job_.rows + 1;
    --pieces_;
    AddPiece(first, 1, [](int64_t, Distances all) { return all & 15; });
    AddPiece(first, 16, [](int64_t, Distances all) { return all >> 4; });
  }

  const ByteCutJob job_;  // No store can alias a copy.
  StripHead& head_;
  PieceHead* next_;
  int64_t pieces_ = 0;
};

}  // namespace sj::kernel::bytes

namespace sj::kernel {

template <typename C>
SJ_OUTLINE void CutByteStrip(const ByteCutJob& job, Task /*task*/) {
  bytes::StripCutter(job).Run();
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_PRODUCT_BYTE_STRIP_H_
