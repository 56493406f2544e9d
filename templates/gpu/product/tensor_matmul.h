// The product of narrow floats on tensor cores. common/matmul_args.h has the
// Config.

#ifndef SHAPEJIT_TEMPLATES_GPU_PRODUCT_TENSOR_MATMUL_H_
#define SHAPEJIT_TEMPLATES_GPU_PRODUCT_TENSOR_MATMUL_H_

// Allows 128 registers.
#define SJ_RESIDENT_BLOCKS 2

#include "templates/gpu/product/blocks.h"
#include "templates/gpu/product/tensor_block.h"

namespace sj::kernel {

template <typename C, bool kAlongDepth>
SJ_INLINE void MultiplyOnTensorCores(const MatmulArgs& args) {
  using Left = typename C::Left;
  using Right = typename C::Right;
  const Matrices& a = args.tensors[kMatmulLeft];
  const Matrices& b = args.tensors[kMatmulRight];
  // The length is at most kMostFlatLength.
  const auto depth = static_cast<int>(DepthOf<C>(args));
  const int tiles =
      static_cast<int>(args.length) / depth * CeilDiv(depth, kTensorTileDepth);
  ForEachBlock<C>(
      args, kTensorBlockSide, kTensorBlockSide, [&](const ProductBlock& block) {
        const BatchItem<C> item(args, block.batch);
        const Left* const left =
            item.template Element<kMatmulLeft, Left>(block.top, 0);
        const Right* const right =
            item.template Element<kMatmulRight, Right>(0, block.side);
        TensorBlock<typename C::Product, kAlongDepth> sums(
            args.rows - block.top, ColumnsOf<C>(args) - block.side);
        const PartRange part(args, block, tiles, 1);
        sums.Add(
            depth, static_cast<int>(part.begin), static_cast<int>(part.end),
            [&](int i, int term, int first) {
              const RunPlace<true> place(i);
              const int step = first + place.step;
              return Run<Left>::Read(
                  left + term * a.term + place.line * a.row + step * a.column,
                  a.column, place.line < sums.rows() ? depth - step : 0);
            },
            [&](int i, int term, int first) {
              const RunPlace<kAlongDepth> place(i);
              const int step = first + place.step;
              const int steps = depth - step;
              const int lines = sums.columns() - place.line;
              return Run<Right>::Read(
                  right + term * b.term + step * b.row + place.line * b.column,
                  kAlongDepth ? b.row : b.column,
                  Min(steps, lines) <= 0 ? 0
                  : kAlongDepth          ? steps
                                         : lines);
            });
        sums.Unload([&](int row, int column, float sum) {
          Deliver(args, item, block, row, column, sum);
        });
      });
}

// These two are right for any strides, and fast if the right factor's rows, or
// its columns, are contiguous.
template <typename C>
SJ_INLINE void TensorMatmulByRows(const MatmulArgs& args) {
  MultiplyOnTensorCores<C, false>(args);
}

template <typename C>
SJ_INLINE void TensorMatmulByColumns(const MatmulArgs& args) {
  MultiplyOnTensorCores<C, true>(args);
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_PRODUCT_TENSOR_MATMUL_H_
