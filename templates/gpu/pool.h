// common/pooling.h has the contract and the Config.

#ifndef SHAPEJIT_TEMPLATES_GPU_POOL_H_
#define SHAPEJIT_TEMPLATES_GPU_POOL_H_

#include "templates/common/pooling.h"
#include "templates/gpu/grid.h"

namespace sj::kernel {

// A thread takes one result.
template <typename C>
SJ_INLINE void Pool(const PoolArgs& args) {
  using Method = Pooling<C>;
  using Element = typename C::Element;
  const int64_t height = args.axes.down.count;
  const int64_t width = args.axes.across.count;
  const int64_t count = args.images * height * width * args.channels;
  const bool narrow = count <= kInt32Max;
  ForEachInGrid(count, [&](int64_t i) {
    const Division channel = Divide(narrow, i, args.channels);
    const Division x = Divide(narrow, channel.quotient, width);
    const Division y = Divide(narrow, x.quotient, height);
    auto total = Method::Start();
    Method::ForEachPixel(
        args, y.quotient, y.remainder, x.remainder, [&](const Element* pixel) {
          const typename Method::Total number = Widen(pixel[channel.remainder]);
          if constexpr (C::kAverages) {
            total += number;
          } else if (number > total || IsNan(number)) {
            total = number;
          }
        });
    static_cast<Element*>(args.output)[i] =
        Method::Finish(total, args.Divisor(y.remainder, x.remainder));
  });
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_POOL_H_
