// common/pooling.h has the contract and the Config.

#ifndef SHAPEJIT_TEMPLATES_CPU_POOL_H_
#define SHAPEJIT_TEMPLATES_CPU_POOL_H_

#include "templates/common/pooling.h"
#include "templates/cpu/lanes.h"
#include "templates/cpu/task.h"

namespace sj::kernel {

// Does as many runs of kWidth channels as fit, from `first` on, and moves that
// past them.
template <typename C, int kWidth>
SJ_INLINE void PoolChannels(const PoolArgs& args, int64_t image, int64_t y,
                            int64_t x, int64_t& first,
                            typename C::Element* __restrict pixel) {
  using Method = Pooling<C>;
  const int64_t divisor = C::kAverages ? args.Divisor(y, x) : 1;
  for (; first + kWidth <= args.channels; first += kWidth) {
    using Total = typename Method::Total;
    Lanes<Total, kWidth> totals = Method::Start();
    Method::ForEachPixel(args, image, y, x, [&](const auto* source) {
      const auto numbers = WidenLanes<Total, kWidth>(source + first);
      if constexpr (C::kAverages) {
        totals += numbers;
      } else if constexpr (kIsFloat<Total>) {
        const auto larger = numbers > totals ? numbers : totals;
        // NOLINTNEXTLINE(misc-redundant-expression): it finds NaN.
        totals = numbers != numbers ? numbers : larger;
      } else {
        totals = __builtin_elementwise_max(numbers, totals);
      }
    });
    if constexpr (kSame<Total, typename C::Element>) {
      if constexpr (C::kAverages) totals /= static_cast<Total>(divisor);
      StoreLanes(pixel + first, totals);
    } else {
#pragma unroll
      for (int c = 0; c < kWidth; ++c)
        pixel[first + c] = Method::Finish(totals[c], divisor);
    }
  }
}

template <typename C>
void Pool(const PoolArgs& given, Task task) {
  const PoolArgs args = given;  // Which no store can change.
  const int64_t height = args.axes.down.count;
  const int64_t width = args.axes.across.count;
  const Interval share = task.Share(args.images * height * width);
  int64_t x = share.begin % width;
  int64_t y = share.begin / width % height;
  int64_t image = share.begin / width / height;
  for (int64_t i = share.begin; i < share.end; ++i) {
    auto* const pixel =
        static_cast<typename C::Element*>(args.output) + i * args.channels;
    int64_t first = 0;
    PoolChannels<C, C::kAverages ? 16 : 32>(args, image, y, x, first, pixel);
    PoolChannels<C, 4>(args, image, y, x, first, pixel);
    PoolChannels<C, 1>(args, image, y, x, first, pixel);
    if (++x < width) continue;
    x = 0;
    if (++y < height) continue;
    y = 0;
    ++image;
  }
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_POOL_H_
