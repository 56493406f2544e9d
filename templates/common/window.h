// A window that slides over images, as convolutions and pools have. Their
// kernels take contiguous images of [N,H,W,C], and a 1-D signal is an image of
// one row.

#ifndef SHAPEJIT_TEMPLATES_COMMON_WINDOW_H_
#define SHAPEJIT_TEMPLATES_COMMON_WINDOW_H_

#include "templates/common/base.h"

namespace sj::kernel {

// The taps of a window from `begin` up to `end`.
struct Taps {
  SJ_INLINE int64_t size() const { return end - begin; }

  int64_t begin;
  int64_t end;
};

// One spatial dim. Tap t of result i reads Source(i, t), which outside the
// input is padding.
struct WindowAxis {
  SJ_INLINE int64_t Source(int64_t i, int64_t tap) const {
    return i * stride + tap * dilation - before;
  }
  // Those of result i that read from `low` up to `high`.
  SJ_INLINE Taps TapsWithin(int64_t i, int64_t low, int64_t high) const {
    const int64_t first = Source(i, 0);
    const int64_t end = Source(i, taps - 1) < high
                            ? taps
                            : CeilDiv(Max<int64_t>(high - first, 0), dilation);
    return {first >= low ? 0 : Min(CeilDiv(low - first, dilation), end), end};
  }
  SJ_INLINE Taps TapsInside(int64_t i) const { return TapsWithin(i, 0, size); }

  int64_t size = 1;   // Of the input.
  int64_t count = 1;  // Of the results.
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;  // The padding.
  int64_t after = 0;
};

struct WindowAxes {
  WindowAxis down;
  WindowAxis across;
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_WINDOW_H_
