// The largest element, or the mean, of each window of each channel.
//
// Config: the type Element, and the flag kAverages.

#ifndef SHAPEJIT_TEMPLATES_COMMON_POOLING_H_
#define SHAPEJIT_TEMPLATES_COMMON_POOLING_H_

#include "templates/common/numeric.h"
#include "templates/common/pool_args.h"

namespace sj::kernel {

template <typename C>
struct Pooling {
  using Element = typename C::Element;
  using Total = Choose<C::kAverages, double, Wide<Element>>;

  static SJ_INLINE Total Start() { return C::kAverages ? 0 : Lowest<Total>(); }
  static SJ_INLINE Element Finish(Total total, int64_t divisor) {
    if constexpr (C::kAverages) total /= static_cast<double>(divisor);
    return Convert<Element>(total);
  }

  // Calls visit(the first channel) for each pixel that a result covers.
  template <typename Visit>
  static SJ_INLINE void ForEachPixel(const PoolArgs& args, int64_t image,
                                     int64_t y, int64_t x, Visit visit) {
    const WindowAxis& down = args.axes.down;
    const WindowAxis& across = args.axes.across;
    const Taps rows = down.TapsInside(y);
    const Taps columns = across.TapsInside(x);
#pragma unroll 1
    for (int64_t i = rows.begin; i < rows.end; ++i) {
      const int64_t line =
          (image * down.size + down.Source(y, i)) * across.size;
#pragma unroll 1
      for (int64_t j = columns.begin; j < columns.end; ++j) {
        visit(static_cast<const Element*>(args.input) +
              (line + across.Source(x, j)) * args.channels);
      }
    }
  }
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_POOLING_H_
