// The product of narrow floats on tensor cores. common/matmul_args.h has the
// Config.

#ifndef SHAPEJIT_TEMPLATES_GPU_PRODUCT_TENSOR_MATMUL_H_
#define SHAPEJIT_TEMPLATES_GPU_PRODUCT_TENSOR_MATMUL_H_

// Allows every register. Two of these smaller blocks are still resident.
#define SJ_RESIDENT_BLOCKS 1

#include "templates/gpu/product/blocks.h"
#include "templates/gpu/product/tensor_block.h"

namespace sj::kernel {

template <typename C, bool kAlongDepth, bool kPacks>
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
            ReaderOf<Left, true, kPacks>(kPacks ? 1 : a.column,
                                         [&](int line, int term) {
                                           return line < sums.rows()
                                                      ? left + term * a.term +
                                                            line * a.row
                                                      : nullptr;
                                         }),
            ReaderOf<Right, kAlongDepth, kPacks>(
                kPacks && kAlongDepth ? 1 : b.row, [&](int line, int term) {
                  return line < sums.columns()
                             ? right + term * b.term + line * b.column
                             : nullptr;
                }));
        sums.Unload([&](int row, int column, float sum) {
          Deliver(args, item, block, row, column, sum);
        });
      });
}

// All three add in the same order. The last two need the left factor's rows,
// and the right one's rows or columns, to be whole packs.
template <typename C>
SJ_INLINE void TensorMatmul(const MatmulArgs& args) {
  MultiplyOnTensorCores<C, /*kAlongDepth=*/true, /*kPacks=*/false>(args);
}

template <typename C>
SJ_INLINE void TensorMatmulByRows(const MatmulArgs& args) {
  MultiplyOnTensorCores<C, /*kAlongDepth=*/false, /*kPacks=*/true>(args);
}

template <typename C>
SJ_INLINE void TensorMatmulByColumns(const MatmulArgs& args) {
  MultiplyOnTensorCores<C, /*kAlongDepth=*/true, /*kPacks=*/true>(args);
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_PRODUCT_TENSOR_MATMUL_H_
