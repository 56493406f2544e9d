// A thread computes one result. common/convolution_args.h has the Config.

#ifndef SHAPEJIT_TEMPLATES_GPU_CONVOLUTION_H_
#define SHAPEJIT_TEMPLATES_GPU_CONVOLUTION_H_

#include "templates/common/convolution_args.h"
#include "templates/gpu/grid.h"

namespace sj::kernel {
namespace convolution {

// The sum over the channels of one pixel. Long ones are summed in f64.
template <typename C>
SJ_INLINE auto SumOfTap(const ConvolutionArgs& args, int64_t column,
                        const typename C::Input* pixel,
                        const typename C::Filter* weights) {
  using Total = MatmulTotal<C>;
  constexpr int64_t kStretch = 512;
  Total input_zero = 0;
  Total filter_zero = 0;
  if constexpr (!kIsFloat<Total>) {
    input_zero = args.zeros.OfInput<typename C::Input>();
    filter_zero = args.zeros.OfColumn<typename C::Filter>(column);
  }
  const int64_t stride = args.shape.ChannelStride();
  LongTotal<Total> total = 0;
#pragma unroll 1
  for (int64_t first = 0; first < args.shape.channels; first += kStretch) {
    Total sum = 0;
#pragma unroll 1
    for (int64_t c = first; c < Min(first + kStretch, args.shape.channels);
         ++c) {
      sum = MultiplyAdd<Total>(ToTotal<C>(pixel[c]) - input_zero,
                               ToTotal<C>(weights[c * stride]) - filter_zero,
                               sum);
    }
    total += sum;
  }
  return total;
}

template <typename C, int... kInput>
SJ_INLINE void ComputeResult(const ConvolutionArgs& args, bool narrow,
                             int64_t index, Indices<kInput...> /*inputs*/) {
  const FilterShape& shape = args.shape;
  const WindowAxis& down = args.axes.down;
  const WindowAxis& across = args.axes.across;
  const Division channel = Divide(narrow, index, shape.columns);
  const Division x = Divide(narrow, channel.quotient, across.count);
  const Division y = Divide(narrow, x.quotient, down.count);
  const int64_t column = channel.remainder;
  const int64_t group = column / shape.ColumnsInGroup();
  const auto* const filter =
      static_cast<const typename C::Filter*>(args.filters) +
      shape.OffsetOf(column);
  LongTotal<MatmulTotal<C>> total = 0;
#pragma unroll 1
  for (int64_t i = 0; i < down.taps; ++i) {
    const int64_t row = SourceOf(down, shape.transposed, y.remainder, i);
#pragma unroll 1
    for (int64_t j = 0; row >= 0 && j < across.taps; ++j) {
      const int64_t place = SourceOf(across, shape.transposed, x.remainder, j);
      if (place < 0) continue;
      const int64_t pixel =
          (y.quotient * down.size + row) * across.size + place;
      total += SumOfTap<C>(args, column,
                           static_cast<const typename C::Input*>(args.input) +
                               (pixel * shape.groups + group) * shape.channels,
                           filter + i * across.taps + j);
    }
  }
  const BatchItem<C> item(args.results, x.quotient);
  *item.Output(x.remainder, column) = Finish<C>(
      0, 0, total, *item.template Input<kInput>(x.remainder, column)...);
}

}  // namespace convolution

template <typename C>
SJ_INLINE void Convolve(const ConvolutionArgs& args) {
  const MatmulArgs& results = args.results;
  const int64_t count = results.batches * results.rows * results.columns;
  ForEachInGrid(count, [&](int64_t i) {
    convolution::ComputeResult<C>(args, count <= kInt32Max, i,
                                  EpilogueInputs<C>());
  });
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_CONVOLUTION_H_
