// A convolution in which each channel has a filter to itself, so that the lanes
// of a vector are channels. job.h has the contract.

#ifndef SHAPEJIT_TEMPLATES_CPU_CONVOLUTION_DEPTHWISE_H_
#define SHAPEJIT_TEMPLATES_CPU_CONVOLUTION_DEPTHWISE_H_

#include "templates/cpu/convolution/method.h"
#include "templates/cpu/task.h"

namespace sj::kernel {
namespace convolution {

// kWidth channels of a block. They lie within one panel.
template <typename C, int kWidth>
class DepthwiseColumns {
  using Input = typename C::Input;
  using Filter = typename C::Filter;
  using Total = MatmulTotal<C>;
  using Vector = Lanes<Total, kWidth>;

  static constexpr bool kOfFloats = kIsFloat<Total>;
  static constexpr int kColumnBytes = kOfFloats ? sizeof(Filter) : kFilterQuad;
  static constexpr int kTapBytes = kFilterColumns * kColumnBytes;
  // Neighbouring pixels share each load of a filter, and hide each other's
  // latency.
  static constexpr int kPixels = kWidth > 1 ? 4 : 1;

 public:
  SJ_INLINE DepthwiseColumns(const DepthwiseJob& job, int64_t column)
      : job_(job),
        image_(static_cast<const Input*>(job.image) + column),
        filters_(static_cast<const char*>(job.panels) +
                 column / kFilterColumns * job.panel_bytes +
                 column % kFilterColumns * kColumnBytes),
        sums_(static_cast<Total*>(job.sums) + column - job.columns.begin) {
    if constexpr (!kOfFloats) {
      input_zero_ = job.zeros.OfInput<Input>();
      filter_zeros_ =
          FilterZeros<C, kWidth>(job.zeros, column, job.columns.end);
    }
  }

  SJ_OUTLINE void Run() const {
    const WindowAxis& across = job_.axes.across;
    Total* sums = sums_;
    for (int64_t y = job_.down.begin; y < job_.down.end; ++y) {
      const Taps rows = job_.axes.down.TapsInside(y);
      for (int64_t x = job_.across.begin; x < job_.across.end;) {
        const bool together =
            x + kPixels <= job_.across.end && across.Source(x, 0) >= 0 &&
            across.Source(x + kPixels - 1, across.taps - 1) < across.size;
        if (together) {
          Sum<kPixels>(y, x, rows, {0, across.taps}, sums);
        } else {
          Sum<1>(y, x, rows, across.TapsInside(x), sums);
        }
        x += together ? kPixels : 1;
        sums += (together ? kPixels : 1) * job_.pitch;
      }
    }
  }

 private:
  SJ_INLINE Vector LoadInputs(const Input* from) const {
    if constexpr (kOfFloats) {
      return WidenLanes<Total, kWidth>(from);
    } else {
      return AsLanesOf<Total>(LoadLanes<int32_t, kWidth>(from) - input_zero_);
    }
  }

  SJ_INLINE Vector LoadFilters(const char* from) const {
    if constexpr (kOfFloats) {
      return WidenLanes<Total, kWidth>(reinterpret_cast<const Filter*>(from));
    } else {
      return ByteOf<Filter, 0>(LoadLanes<Total, kWidth>(
                 reinterpret_cast<const Total*>(from))) -
             filter_zeros_;
    }
  }

  template <int kCount>
  SJ_INLINE void Sum(int64_t y, int64_t x, Taps rows, Taps columns,
                     Total* to) const {
    const WindowAxis& down = job_.axes.down;
    const WindowAxis& across = job_.axes.across;
    const int64_t to_next_pixel = across.stride * job_.channels;
    Vector sums[kCount] = {};
    for (int64_t i = rows.begin; i < rows.end; ++i) {
      const int64_t line = down.Source(y, i) * across.size;
      const int64_t first_tap = job_.down_taps.first + i * job_.down_taps.step +
                                job_.across_taps.first;
#pragma unroll 1
      for (int64_t j = columns.begin; j < columns.end; ++j) {
        const Vector filters = LoadFilters(
            filters_ + (first_tap + j * job_.across_taps.step) * kTapBytes);
        const Input* const pixel =
            image_ + (line + across.Source(x, j)) * job_.channels;
#pragma unroll
        for (int p = 0; p < kCount; ++p) {
          sums[p] = MultiplyAdd(LoadInputs(pixel + p * to_next_pixel), filters,
                                sums[p]);
        }
      }
    }
#pragma unroll
    for (int p = 0; p < kCount; ++p) StoreLanes(to + p * job_.pitch, sums[p]);
  }

  Vector filter_zeros_ = {};
  const DepthwiseJob job_;  // No store can alias a copy.
  const Input* image_;
  const char* filters_;
  Total* sums_;
  int32_t input_zero_ = 0;
};

// Does as many runs of kWidth columns as fit, and moves `column` past them.
template <typename C, int kWidth>
SJ_INLINE void ConvolveChannels(const DepthwiseJob& job, int64_t& column) {
  for (; column + kWidth <= job.columns.end; column += kWidth) {
    DepthwiseColumns<C, kWidth>(job, column).Run();
  }
}

}  // namespace convolution

template <typename C>
SJ_OUTLINE void ConvolveDepthwise(const DepthwiseJob& job, Task /*task*/) {
  int64_t column = job.columns.begin;
  convolution::ConvolveChannels<C, kFilterColumns>(job, column);
  convolution::ConvolveChannels<C, 4>(job, column);
  convolution::ConvolveChannels<C, 1>(job, column);
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_CONVOLUTION_DEPTHWISE_H_
