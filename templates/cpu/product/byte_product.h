// The exact product of bytes: a strip of the left factor, as byte_strip.h cuts
// it, times panels of the right one, which are read where they lie.
//
// With d for the distances of a row from its zero point, and w and z for a
// column and its zero point, a result is sum(d * w) - z * sum(d).

#ifndef SHAPEJIT_TEMPLATES_CPU_PRODUCT_BYTE_PRODUCT_H_
#define SHAPEJIT_TEMPLATES_CPU_PRODUCT_BYTE_PRODUCT_H_

#include "templates/cpu/prefetch.h"
#include "templates/cpu/product/byte_strip.h"

namespace sj::kernel::bytes {

constexpr int kQuads = QuadBlock::kQuads;
// A tile is two vectors wide: two panels, one, or half of one.
constexpr int kColumns = 2 * kVectorLanes<uint32_t>;
constexpr int kPanels = CeilDiv(kColumns, QuadBlock::kColumns);
using Words = Lanes<uint32_t, kColumns>;

// How far ahead a panel is asked for when it comes from main memory.
constexpr int kLeadBytes = 1024;

SJ_INLINE Words LoadWords(const uint32_t* from) {
  return LoadLanes<uint32_t, kColumns>(from);
}

// The columns of the right factor that a tile reads.
class TileColumns {
 public:
  SJ_INLINE TileColumns(const ByteProductJob& job, int64_t side)
      : first_(static_cast<const char*>(job.panels) +
               side / QuadBlock::kColumns * job.panel_bytes +
               side % QuadBlock::kColumns * sizeof(uint32_t)),
        // Past the last panel, it reads that one again.
        second_(side + QuadBlock::kColumns < job.columns
                    ? first_ + job.panel_bytes
                    : first_),
        panel_bytes_(job.panel_bytes),
        streams_(job.streams),
        ahead_(job.ahead +
               side / QuadBlock::kColumns * job.panel_bytes / kQuads) {}

  SJ_INLINE Words Load(const PieceHead& piece, int quad) const {
    const int64_t offset = piece.offset + quad * kPanelBytes;
    Words words;
    if constexpr (kPanels == 1) {
      __builtin_memcpy(&words, first_ + offset, sizeof(words));
    } else {
      words.lo = LoadLanes<uint32_t>(
          reinterpret_cast<const uint32_t*>(first_ + offset));
      words.hi = LoadLanes<uint32_t>(
          reinterpret_cast<const uint32_t*>(second_ + offset));
    }
    return words;
  }

  template <bool kIsFirst>
  SJ_INLINE void Prefetch(const PieceHead& piece) const {
    // Tiles adjoin. Each is asked for in the order of its addresses.
    const int64_t done = piece.offset * kPanels;
    const uint64_t next =
        kIsFirst ? reinterpret_cast<uint64_t>(first_) + done +
                       (kPanels == 1 ? kLeadBytes : kPanels * panel_bytes_)
                 : ahead_ + static_cast<uint64_t>(done) / kQuads;
#pragma unroll
    for (int i = 0; i < kPanels * (kIsFirst ? kQuads : 1); ++i) {
      PrefetchWeights(reinterpret_cast<const void*>(next + i * kLineBytes),
                      kIsFirst && kPanels == 1 && streams_);
    }
  }

 private:
  const char* first_;
  const char* second_;
  int64_t panel_bytes_;
  bool streams_;
  uint64_t ahead_;
};

// A row's bytes at one quad of a piece, in every word.
SJ_INLINE Words Broadcast(const PieceHead& piece, int row, int quad) {
  return reinterpret_cast<const uint32_t*>(&piece + 1 + row)[quad];
}

// Adds a piece to sums in memory, since the registers hold its block.
template <int kRows>
SJ_INLINE void AddPieceInShorts(const PieceHead& piece,
                                const TileColumns& columns, uint32_t* sums) {
  // Otherwise the optimiser keeps the last sums too, and spills them.
  asm volatile("" : "+r"(sums));
  const Words weight = piece.weight;
  Words right[kQuads];
#pragma unroll
  for (int quad = 0; quad < kQuads; ++quad) {
    right[quad] = columns.Load(piece, quad);
  }
#pragma unroll
  for (int row = 0; row < kRows; ++row, sums += kByteBlockColumns) {
    Words shorts = {};
#pragma unroll
    for (int quad = 0; quad < kQuads; ++quad) {
      shorts =
          DotNibbles::Step(right[quad], Broadcast(piece, row, quad), shorts);
    }
    StoreLanes(sums, DotShorts::Step(shorts, weight, LoadWords(sums)));
  }
}

// Adds the pieces from `piece` up to `end` to sums that stay in registers. The
// bytes are not quite distances, and the columns' sums make up for that.
template <int kRows, bool kSumsColumns, bool kIsFirst>
SJ_INLINE void AddPiecesInWords(const PieceHead* piece, const PieceHead* end,
                                int64_t step, const TileColumns& columns,
                                uint32_t* column_sums, uint32_t* sums) {
  Words rows[Max(kRows, 1)] = {};
  Words all = {};
  for (; piece < end; piece += step) {
    columns.Prefetch<kIsFirst>(*piece);
    // Unrolled, a step that takes many instructions would spill.
#pragma unroll(kFastDotBytes ? kQuads : 1)
    for (int quad = 0; quad < kQuads; ++quad) {
      const Words right = columns.Load(*piece, quad);
      if constexpr (kSumsColumns) {
        all = DotBytes::Step(right, Words(0x01010101), all);
      }
#pragma unroll
      for (int row = 0; row < kRows; ++row) {
        rows[row] =
            DotBytes::Step(right, Broadcast(*piece, row, quad), rows[row]);
      }
    }
  }
  if constexpr (kSumsColumns) StoreLanes(column_sums, all);
#pragma unroll
  for (int row = 0; row < kRows; ++row, sums += kByteBlockColumns) {
    StoreLanes(sums, LoadWords(sums) + rows[row]);
  }
}

template <int kRows, bool kIsFirst>
SJ_OUTLINE void MultiplyTiles(const ByteProductJob& job) {
  constexpr int kStep = kRows + 1;
  const auto& head = *static_cast<const StripHead*>(job.strip);
  const auto* const begin = reinterpret_cast<const PieceHead*>(&head + 1);
  const PieceHead* const end = begin + head.pieces * kStep;
  for (int64_t side = 0; side < job.columns; side += kColumns) {
    const TileColumns columns(job, side);
    uint32_t* const sums = job.sums + side;
    const Words zeros = LoadWords(job.right_zeros + side);
    for (int row = 0; row < kRows; ++row) {
      StoreLanes(sums + row * kByteBlockColumns, zeros * -head.row_sums[row]);
    }
    if constexpr (kSumsInShorts) {
      for (const PieceHead* piece = begin; piece < end; piece += kStep) {
        columns.Prefetch<kIsFirst>(*piece);
        AddPieceInShorts<kRows>(*piece, columns, sums);
      }
    } else {
      constexpr bool kHasSpareRow = 2 * kRows + 6 <= kVectorRegisters;
      uint32_t* const column_sums = job.column_sums + side;
      if constexpr (kIsFirst && !kHasSpareRow) {
        AddPiecesInWords<0, true, true>(begin, end, kStep, columns, column_sums,
                                        sums);
      }
      AddPiecesInWords<kRows, kIsFirst && kHasSpareRow, kIsFirst>(
          begin, end, kStep, columns, column_sums, sums);
      const Words shifted = LoadWords(column_sums) * head.shift;
      for (int row = 0; row < kRows; ++row) {
        uint32_t* const to = sums + row * kByteBlockColumns;
        StoreLanes(to, LoadWords(to) + shifted);
      }
    }
  }
}

// What serves the first strip serves any other, and few are not full.
template <int kMost = kByteStripRows>
SJ_INLINE void MultiplyAsFirst(const ByteProductJob& job) {
  if constexpr (kMost > 1) {
    if (job.rows < kMost) return MultiplyAsFirst<kMost - 1>(job);
  }
  MultiplyTiles<kMost, true>(job);
}

}  // namespace sj::kernel::bytes

namespace sj::kernel {

template <typename C>
SJ_OUTLINE void MultiplyByteStrip(const ByteProductJob& job, Task /*task*/) {
  if (job.is_first || job.rows < kByteStripRows) {
    return bytes::MultiplyAsFirst(job);
  }
  bytes::MultiplyTiles<kByteStripRows, false>(job);
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_PRODUCT_BYTE_PRODUCT_H_
