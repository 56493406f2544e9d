// The matrix product, packed and blocked for registers. For each stretch of the
// contraction, a block of the right factor is packed into the second-level
// cache, and strips of the left one pass over it from the first. Packing deals
// with strides, dtypes and edges, so that the inner loop need not.
// common/matmul_args.h has the Config.

#ifndef SHAPEJIT_TEMPLATES_CPU_MATMUL_H_
#define SHAPEJIT_TEMPLATES_CPU_MATMUL_H_

#include "templates/common/matmul_args.h"
#include "templates/cpu/memory.h"
#include "templates/cpu/register_tile.h"
#include "templates/cpu/task.h"

namespace sj::kernel {

static_assert(kMatmulRowGranule % kTileRows == 0);
static_assert(kMatmulColumnGranule % kTileColumns<float> == 0);

// The positions in a stretch. Wider totals get fewer, to fit the same caches.
template <typename Total>
constexpr int kStretch = kMatmulPackedDepth * sizeof(float) / sizeof(Total);

// Converts `count` elements, at most kWidth.
template <typename C, int kWidth, typename T>
SJ_INLINE void PackRun(const T* __restrict from, int64_t step, int64_t count,
                       MatmulTotal<C>* __restrict to) {
  if (step == 1 && count == kWidth) {
#pragma unroll
    for (int i = 0; i < kWidth; ++i) to[i] = ToTotal<C>(from[i]);
  } else {
#pragma clang loop vectorize(disable)
    for (int64_t i = 0; i < count; ++i) to[i] = ToTotal<C>(from[i * step]);
  }
}

// Calls visit(term, steps, positions before them) for each term in `positions`.
template <typename Visit>
SJ_INLINE void ForEachTerm(Interval positions, int64_t depth, Visit visit) {
  int64_t term = positions.begin / depth;
  int64_t first = positions.begin % depth;
  for (int64_t done = 0; done < positions.size(); ++term, first = 0) {
    const Interval steps = {first, Min(depth, first + positions.size() - done)};
    visit(term, steps, done);
    done += steps.size();
  }
}

// Makes [kTileRows, kStretch], with zeros in the rows past the end.
template <typename C, typename Total>
SJ_OUTLINE void PackLeft(const MatmulArgs& args, Interval rows,
                         Interval positions, Total* strip) {
  constexpr int kWidth = kTileColumns<Total>;
  const MatrixStrides strides = args.left_strides;
  ForEachTerm(
      positions, args.depth, [&](int64_t term, Interval steps, int64_t done) {
        for (int64_t i = 0; i < rows.size(); ++i) {
          const auto* from = static_cast<const typename C::Left*>(args.left) +
                             term * strides.term +
                             (rows.begin + i) * strides.row +
                             steps.begin * strides.column;
          for (int64_t k = 0; k < steps.size(); k += kWidth) {
            PackRun<C, kWidth>(from + k * strides.column, strides.column,
                               Min<int64_t>(steps.size() - k, kWidth),
                               strip + i * kStretch<Total> + done + k);
          }
        }
      });
  for (int64_t i = rows.size(); i < kTileRows; ++i) {
    Fill(strip + i * kStretch<Total>, Total{}, positions.size());
  }
}

// Makes panels of [positions, kTileColumns], with zeros past the last column.
template <typename C, typename Total>
SJ_OUTLINE void PackRight(const MatmulArgs& args, Interval columns,
                          Interval positions, Total* panels) {
  constexpr int kWidth = kTileColumns<Total>;
  const MatrixStrides strides = args.right_strides;
  const int64_t length = positions.size();
  if (const int64_t ragged = columns.size() % kWidth; ragged != 0) {
    Fill(panels + (columns.size() - ragged) * length, Total{}, kWidth * length);
  }
  // A few steps at a time use whole cache lines, whichever dim is contiguous.
  constexpr int kSteps = 8;
  ForEachTerm(
      positions, args.depth, [&](int64_t term, Interval steps, int64_t done) {
        const auto* from = static_cast<const typename C::Right*>(args.right) +
                           term * strides.term + steps.begin * strides.row +
                           columns.begin * strides.column;
        for (int64_t first = 0; first < steps.size(); first += kSteps) {
          const int64_t last = Min(first + kSteps, steps.size());
          for (int64_t j = 0; j < columns.size(); j += kWidth) {
            for (int64_t k = first; k < last; ++k) {
              PackRun<C, kWidth>(from + k * strides.row + j * strides.column,
                                 strides.column,
                                 Min<int64_t>(columns.size() - j, kWidth),
                                 panels + j * length + (done + k) * kWidth);
            }
          }
        }
      });
}

// Adds strip @ panels to kRows rows of totals.
template <int kRows, typename Total>
SJ_OUTLINE void MultiplyStrip(const Total* strip, const Total* panels,
                              int64_t length, int64_t columns, Total* totals,
                              int64_t pitch) {
  for (int64_t j = 0; j < columns; j += kTileColumns<Total>) {
    RegisterTile<Total, kRows> tile;
    tile.AddProduct(strip, kStretch<Total>, 1, panels + j * length,
                    kTileColumns<Total>, length);
    tile.Add(totals + j, pitch);
    tile.Store(totals + j, pitch);
  }
}

// Sums one block over `positions`, into totals of pitch `args.block_columns`.
template <typename C, typename Total>
SJ_INLINE void SumBlock(const MatmulArgs& args, Interval rows, Interval columns,
                        Interval positions, Total* panels, Total* totals) {
  constexpr int kFewRows = kTileRows / 3;
  alignas(kLineBytes) Total strip[kTileRows * kStretch<Total>];
  const int64_t pitch = args.block_columns;
  Fill(totals, Total{}, args.block_rows * pitch);
  for (int64_t p = positions.begin; p < positions.end; p += kStretch<Total>) {
    const Interval stretch = {p, Min(p + kStretch<Total>, positions.end)};
    PackRight<C>(args, columns, stretch, panels);
    for (int64_t row = rows.begin; row < rows.end; row += kTileRows) {
      PackLeft<C>(args, {row, Min(row + kTileRows, rows.end)}, stretch, strip);
      const auto multiply = rows.end - row <= kFewRows
                                ? MultiplyStrip<kFewRows, Total>
                                : MultiplyStrip<kTileRows, Total>;
      multiply(strip, panels, stretch.size(), columns.size(),
               totals + (row - rows.begin) * pitch, pitch);
    }
  }
}

template <typename C, typename Total>
SJ_OUTLINE void StoreRow(const MatmulArgs& shared_args, int64_t row,
                         Interval columns, const Total* __restrict sums) {
  const MatmulArgs args = WithFacts<C>(shared_args);
  // The addend overlaps the output only as the very same elements.
#pragma clang loop vectorize(assume_safety) interleave_count(1)
  for (int64_t j = 0; j < columns.size(); ++j) {
    StoreResult<C>(args, row, columns.begin + j, sums[j]);
  }
}

template <typename C>
void Matmul(const MatmulArgs& shared_args, Task task) {
  using Total = MatmulTotal<C>;
  const MatmulArgs args = WithFacts<C>(shared_args);
  const int64_t pitch = args.block_columns;
  Total* panels = static_cast<Total*>(args.buffers) +
                  task.index * (kMatmulPackedDepth + args.block_rows) * pitch;
  Total* totals = panels + kMatmulPackedDepth * pitch;

  const int64_t across = CeilDiv(args.columns, args.block_columns);
  const int64_t blocks = CeilDiv(args.rows, args.block_rows) * across;
  const Interval share = task.Share(blocks * args.parts);
  for (int64_t item = share.begin; item < share.end; ++item) {
    const int64_t part = item / blocks;
    const int64_t top = item % blocks / across * args.block_rows;
    const int64_t side = item % across * args.block_columns;
    const Interval rows = {top, Min(top + args.block_rows, args.rows)};
    const Interval columns = {side, Min(side + pitch, args.columns)};
    SumBlock<C>(args, rows, columns, Task{part, args.parts}.Share(args.length),
                panels, totals);
    for (int64_t row = top; row < rows.end; ++row) {
      const Total* sums = totals + (row - top) * pitch;
      if (args.parts == 1) {
        StoreRow<C>(args, row, columns, sums);
      } else {
        __builtin_memcpy(static_cast<Total*>(args.partials) +
                             (part * args.rows + row) * args.columns + side,
                         sums, columns.size() * sizeof(Total));
      }
    }
  }
}

template <typename C>
void MatmulCombine(const MatmulArgs& args, Task task) {
  const int64_t columns = args.columns;
  const Interval share = task.Share(args.rows);
  for (int64_t row = share.begin; row < share.end; ++row) {
    auto* sums = static_cast<MatmulTotal<C>*>(args.partials) + row * columns;
    for (int64_t part = 1; part < args.parts; ++part) {
      const auto* more = sums + part * args.rows * columns;
#pragma clang loop interleave_count(1)
      for (int64_t j = 0; j < columns; ++j) sums[j] += more[j];
    }
    StoreRow<C>(args, row, {0, columns}, sums);
  }
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_MATMUL_H_
