// A convolution of narrow floats on tensor cores. For each group it is a
// product whose rows are all the pixels, and whose terms are the taps.
// common/convolution_args.h has the Config.

#ifndef SHAPEJIT_TEMPLATES_GPU_TENSOR_CONVOLUTION_H_
#define SHAPEJIT_TEMPLATES_GPU_TENSOR_CONVOLUTION_H_

// Allows every register. Two of these smaller blocks are still resident.
#define SJ_RESIDENT_BLOCKS 1

#include "templates/common/convolution_args.h"
#include "templates/gpu/product/blocks.h"
#include "templates/gpu/product/tensor_block.h"

namespace sj::kernel {

// Makes the channels of each tap neighbours, as they are in the input.
template <typename C>
SJ_INLINE void ArrangeFilters(const ConvolutionArgs& args) {
  using Filter = typename C::Filter;
  const FilterShape& shape = args.shape;
  const int64_t count = shape.columns * shape.taps * shape.channels;
  ForEachInGrid(count, [&](int64_t i) {
    const Division channel = Divide(count <= kInt32Max, i, shape.channels);
    const Division tap =
        Divide(count <= kInt32Max, channel.quotient, shape.taps);
    static_cast<Filter*>(args.arranged)[i] = static_cast<const Filter*>(
        args.filters)[shape.OffsetOf(tap.quotient) +
                      channel.remainder * shape.ChannelStride() +
                      tap.remainder];
  });
}

// There are fewer than 2^31 pixels, channels and blocks, and at most
// kMostFlatLength weights for a result.
template <typename C>
SJ_INLINE void TensorConvolve(const ConvolutionArgs& args) {
  using T = typename C::Input;
  const FilterShape& shape = args.shape;
  const WindowAxis& down = args.axes.down;
  const WindowAxis& across = args.axes.across;
  const auto channels = static_cast<int>(shape.channels);
  const auto taps = static_cast<int>(shape.taps);
  const auto width = static_cast<uint32_t>(across.count);
  const auto height = static_cast<uint32_t>(down.count);
  const auto pixels = static_cast<uint32_t>(args.results.batches) * width;
  const auto columns = static_cast<uint32_t>(shape.ColumnsInGroup());
  const uint32_t blocks_across = CeilDiv<uint32_t>(columns, kTensorBlockSide);
  const uint32_t blocks_down = CeilDiv<uint32_t>(pixels, kTensorBlockSide);
#pragma unroll 1
  for (uint32_t index = BlockIndex();
       index < blocks_across * blocks_down * shape.groups;
       index += BlockCount()) {
    const uint32_t side = index % blocks_across * kTensorBlockSide;
    const uint32_t top = index / blocks_across % blocks_down * kTensorBlockSide;
    const uint32_t group = index / blocks_across / blocks_down;
    const uint32_t first_column = group * columns + side;
    TensorBlock<T, true> sums(pixels - top, columns - side);

    const auto locate_pixel = [&](int line, int tap) -> const T* {
      const uint32_t pixel = top + line;
      const auto taps_across = static_cast<int>(across.taps);
      const int64_t y = SourceOf(down, shape.transposed, pixel / width % height,
                                 tap / taps_across);
      const int64_t x =
          SourceOf(across, shape.transposed, pixel % width, tap % taps_across);
      if (line >= sums.rows() || y < 0 || x < 0) return nullptr;
      const int64_t source =
          (pixel / width / height * down.size + y) * across.size + x;
      return static_cast<const T*>(args.input) +
             (source * shape.groups + group) * channels;
    };
    const auto locate_filter = [&](int line, int tap) -> const T* {
      if (line >= sums.columns()) return nullptr;
      return static_cast<const T*>(args.arranged) +
             (int64_t{first_column + line} * taps + tap) * channels;
    };
    sums.Add(channels, 0, taps * CeilDiv(channels, kTensorTileDepth),
             ReaderOf<T, true, false>(1, locate_pixel),
             ReaderOf<T, true, false>(1, locate_filter));
    sums.Unload([&](int row, int column, float sum) {
      const uint32_t pixel = top + row;
      StoreResult(args.results, BatchItem<C>(args.results, pixel / width),
                  pixel % width, first_column + column, sum,
                  EpilogueInputs<C>());
    });
  }
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_TENSOR_CONVOLUTION_H_
