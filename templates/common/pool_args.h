// What the kernels of pooling.h are given.

#ifndef SHAPEJIT_TEMPLATES_COMMON_POOL_ARGS_H_
#define SHAPEJIT_TEMPLATES_COMMON_POOL_ARGS_H_

#include "templates/common/numeric.h"
#include "templates/common/window.h"

namespace sj::kernel {

struct PoolArgs {
  // What the sum of a window is divided by.
  SJ_INLINE int64_t Divisor(int64_t y, int64_t x) const {
    const auto counted = [this](const WindowAxis& axis, int64_t i) {
      return counts_padding
                 ? axis.TapsWithin(i, -axis.before, axis.size + axis.after)
                 : axis.TapsInside(i);
    };
    return Max<int64_t>(
        counted(axes.down, y).size() * counted(axes.across, x).size(), 1);
  }

  const void* input;
  void* output;
  WindowAxes axes;
  int64_t images;
  int64_t channels;
  bool counts_padding;
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_POOL_ARGS_H_
