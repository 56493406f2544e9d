// One row times a matrix, summed in f32, which is bound by memory. A block of
// threads has kMatmulGpuSide columns, and each thread reads squares of the
// matrix in runs along whichever dim is contiguous. The order of a sum is the
// same either way. common/matmul_args.h has the Config; there is one term.

#ifndef SHAPEJIT_TEMPLATES_GPU_PRODUCT_THIN_H_
#define SHAPEJIT_TEMPLATES_GPU_PRODUCT_THIN_H_

// Allows 128 registers.
#define SJ_RESIDENT_BLOCKS 2

#include "templates/gpu/product/blocks.h"
#include "templates/gpu/run.h"

namespace sj::kernel {
namespace thin {

// The threads are a grid of these, with one square each.
constexpr int kSquaresAcross = kMatmulGpuSide / kRunLength;
constexpr int kSquaresDown = kBlockThreads / kSquaresAcross;

// For each square down, the sums of each column. The padding spreads the banks.
using Posted = float[kSquaresDown][kMatmulGpuSide + 1];

template <typename C, typename T>
SJ_INLINE Pack<float, kRunLength> TotalsOf(const Run<T>& run) {
  const auto elements = run.As();
  Pack<float, kRunLength> totals;
#pragma unroll
  for (int i = 0; i < kRunLength; ++i) totals[i] = ToTotal<C>(elements[i]);
  return totals;
}

// `x` times the square at `first`, of which so many positions and columns
// exist.
template <typename C, bool kAlongDepth, typename Right>
SJ_INLINE Pack<float, kRunLength> MultiplySquare(
    const Pack<float, kRunLength>& x, const Matrices& right, const Right* first,
    int64_t positions, int64_t columns) {
  // So many runs are read before any is used.
  constexpr int kTogether = Min<int>(kRunLength, kPackBytes / sizeof(Right));
  const int64_t along = kAlongDepth ? right.row : right.column;
  const int64_t apart = kAlongDepth ? right.column : right.row;
  const int64_t length = kAlongDepth ? positions : columns;
  const int64_t count = kAlongDepth ? columns : positions;
  Pack<float, kRunLength> sums = {};
#pragma unroll
  for (int done = 0; done < kRunLength; done += kTogether) {
    Run<Right> runs[kTogether];
#pragma unroll
    for (int r = done; r < done + kTogether; ++r) {
      runs[r - done] =
          Run<Right>::Read(first + r * apart, along, r < count ? length : 0);
    }
#pragma unroll
    for (int r = done; r < done + kTogether; ++r) {
      const auto y = TotalsOf<C>(runs[r - done]);
#pragma unroll
      for (int e = 0; e < kRunLength; ++e) {
        float& sum = sums[kAlongDepth ? r : e];
        sum = MultiplyAdd(x[kAlongDepth ? e : r], y[e], sum);
      }
    }
  }
  return sums;
}

template <typename C, bool kAlongDepth>
SJ_INLINE void PostSums(const MatmulArgs& args, const BatchItem<C>& item,
                        const ProductBlock& block, Posted& posted) {
  using Left = typename C::Left;
  const int thread = ThreadIndex();
  const int down =
      kAlongDepth ? thread % kSquaresDown : thread / kSquaresAcross;
  const int across =
      kAlongDepth ? thread / kSquaresDown : thread % kSquaresAcross;
  const int64_t column = block.side + across * kRunLength;
  const int64_t columns = ColumnsOf<C>(args) - column;
  const PartRange part(args, block, DepthOf<C>(args), kRunLength);
  float sums[kRunLength] = {};
#pragma unroll 1
  for (int64_t k = part.begin + down * kRunLength; k < part.end && columns > 0;
       k += kSquaresDown * kRunLength) {
    const auto x =
        Run<Left>::Read(item.template Element<kMatmulLeft, Left>(block.top, k),
                        args.tensors[kMatmulLeft].column, part.end - k);
    const auto more = MultiplySquare<C, kAlongDepth>(
        TotalsOf<C>(x), args.tensors[kMatmulRight],
        item.template Element<kMatmulRight, typename C::Right>(k, column),
        part.end - k, columns);
#pragma unroll
    for (int j = 0; j < kRunLength; ++j) sums[j] += more[j];
  }
#pragma unroll
  for (int j = 0; j < kRunLength; ++j)
    posted[down][across * kRunLength + j] = sums[j];
}

}  // namespace thin

template <typename C>
SJ_INLINE void ThinMatmul(const MatmulArgs& args) {
  auto& posted = Shared<thin::Posted>();
  ForEachBlock<C>(args, 1, kMatmulGpuSide, [&](const ProductBlock& block) {
    const BatchItem<C> item(args, block.batch);
    if (args.tensors[kMatmulRight].row == 1) {
      thin::PostSums<C, true>(args, item, block, posted);
    } else {
      thin::PostSums<C, false>(args, item, block, posted);
    }
    Barrier();
    ForEachInBlock(kMatmulGpuSide, [&](int column) {
      float sum = 0;
#pragma unroll 8
      for (const auto& sums : posted) sum += sums[column];
      Deliver(args, item, block, 0, column, sum);
    });
    Barrier();
  });
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_PRODUCT_THIN_H_
