// What the kernels of a convolution have in common. window.h says how its
// images lie. Its results are those of a product, with a row for each pixel and
// a column for each output channel.
//
// Config: the types Input and Filter, which are both floats or both bytes; and
// the type Product, which is f32, f64 or for bytes i32.

#ifndef SHAPEJIT_TEMPLATES_COMMON_CONVOLUTION_ARGS_H_
#define SHAPEJIT_TEMPLATES_COMMON_CONVOLUTION_ARGS_H_

#include "templates/common/matmul_args.h"
#include "templates/common/window.h"

namespace sj::kernel {

// The shape of a convolution's weights as users hold them: [O,C,taps], or if it
// is transposed [groups*C,O/groups,taps].
struct FilterShape {
  SJ_INLINE int64_t ColumnsInGroup() const { return columns / groups; }
  // Where the weight of a column's first channel and first tap is.
  SJ_INLINE int64_t OffsetOf(int64_t column) const {
    if (!transposed) return column * channels * taps;
    const int64_t width = ColumnsInGroup();
    return (column / width * channels * width + column % width) * taps;
  }
  SJ_INLINE int64_t ChannelStride() const {
    return transposed ? ColumnsInGroup() * taps : taps;
  }

  int64_t columns;   // O
  int64_t channels;  // C: those of the input that one column reads.
  int64_t taps;
  int64_t groups;
  bool transposed;
};

// The zero points of bytes. Null stands for 0.
struct ConvolutionZeros {
  template <typename T>
  SJ_INLINE int32_t OfInput() const {
    return input != nullptr ? int32_t{*static_cast<const T*>(input)} : 0;
  }
  template <typename T>
  SJ_INLINE int32_t OfColumn(int64_t column) const {
    return filters != nullptr
               ? int32_t{static_cast<const T*>(filters)[column * filter_stride]}
               : 0;
  }

  const void* input;
  const void* filters;
  int64_t filter_stride;
};

// Where in the input a tap of result i reads. Negative if nowhere.
SJ_INLINE int64_t SourceOf(const WindowAxis& axis, bool transposed, int64_t i,
                           int64_t tap) {
  int64_t source = axis.Source(i, tap);
  if (transposed) {
    const int64_t spread = i + axis.before - tap * axis.dilation;
    source =
        spread >= 0 && spread % axis.stride == 0 ? spread / axis.stride : -1;
  }
  return source < axis.size ? source : -1;
}

// For a GPU, whose Config has Epilogue and Output too, as a product's does.
struct ConvolutionArgs {
  SJ_INLINE int64_t spare_bytes() const { return results.spare_bytes(); }

  const void* input;
  const void* filters;
  // For tensor cores: room for the filters as [O, taps, C].
  void* arranged;
  FilterShape shape;
  ConvolutionZeros zeros;
  // If it is transposed, result i gets tap t of the source j for which
  // Source(j, t) is i.
  WindowAxes axes;
  MatmulArgs results;  // It has no factors. Its batch dims are H and then N.
};

template <typename C>
inline constexpr int kSpareBytes<ConvolutionArgs, C> =
    kSpareBytes<MatmulArgs, C>;

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_CONVOLUTION_ARGS_H_
