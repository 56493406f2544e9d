// A convolution of narrow floats on tensor cores. For each group it is a
// product whose rows are all the pixels, and whose terms are the taps.
// common/convolution_args.h has the Config.

#ifndef SHAPEJIT_TEMPLATES_GPU_TENSOR_CONVOLUTION_H_
#define SHAPEJIT_TEMPLATES_GPU_TENSOR_CONVOLUTION_H_

// Allows 128 registers.
#define SJ_RESIDENT_BLOCKS 2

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

    struct Pixel {
      uint32_t image;
      uint32_t y;
      uint32_t x;
    } own[kRunsOfThread];
#pragma unroll
    for (int i = 0; i < kRunsOfThread; ++i) {
      const uint32_t pixel = top + RunPlace<true>(i).line;
      own[i] = {pixel / width / height, pixel / width % height, pixel % width};
    }
    const auto read_input = [&](int i, int tap, int first) {
      const RunPlace<true> place(i);
      const auto taps_across = static_cast<int>(across.taps);
      const int64_t y =
          SourceOf(down, shape.transposed, own[i].y, tap / taps_across);
      const int64_t x =
          SourceOf(across, shape.transposed, own[i].x, tap % taps_across);
      const bool exists = place.line < sums.rows() && y >= 0 && x >= 0;
      const int64_t pixel = (own[i].image * down.size + y) * across.size + x;
      const int channel = first + place.step;
      return Run<T>::Read(static_cast<const T*>(args.input) +
                              (pixel * shape.groups + group) * channels +
                              channel,
                          1, exists ? channels - channel : 0);
    };
    const auto read_filters = [&](int i, int tap, int first) {
      const RunPlace<true> place(i);
      const int channel = first + place.step;
      return Run<T>::Read(
          static_cast<const T*>(args.arranged) +
              (int64_t{first_column + place.line} * taps + tap) * channels +
              channel,
          1, place.line < sums.columns() ? channels - channel : 0);
    };
    sums.Add(channels, 0, taps * CeilDiv(channels, kTensorTileDepth),
             read_input, read_filters);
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
