// How a CPU cuts a convolution into phases, blocks and patches.

#ifndef SHAPEJIT_OPS_ENGINES_CONVOLUTION_GEOMETRY_H_
#define SHAPEJIT_OPS_ENGINES_CONVOLUTION_GEOMETRY_H_

#include <cstdint>

#include "templates/cpu/convolution/job.h"

namespace sj {

// The most sums and pixels of a block, and the room for its patch unless a
// single window needs more. All of a block then stays in the second-level
// cache.
inline constexpr int64_t kConvolutionSums = 8192;
inline constexpr int64_t kConvolutionPixels = 256;
inline constexpr int64_t kPatchBytes = int64_t{256} << 10;
// A patch always has room for so many windows.
inline constexpr int64_t kPatchWindows = 8;

// One spatial dim of an ordinary convolution, whose result i is first + i *
// step of the whole. A transposed convolution is one such for each remainder of
// its stride, which meets only some of the taps. So it multiplies by no
// inserted zeros.
struct Phase {
  static int64_t CountOf(const kernel::WindowAxis& whole, bool transposed);
  static Phase Of(const kernel::WindowAxis& whole, bool transposed,
                  int64_t index);

  kernel::WindowAxis axis;
  kernel::FilterTaps taps;
  int64_t first = 0;
  int64_t step = 1;
};

// One dim of a patch: `segments` runs of `length` of the input's pixels.
struct PatchAxis {
  // Windows that overlap make one run. Where their taps are far apart, it takes
  // less to have a run for each tap.
  static PatchAxis Of(const kernel::WindowAxis& axis, kernel::Interval results);

  int64_t size() const { return segments * length; }
  int64_t Source(int64_t segment, int64_t i) const {
    return first + segment * segment_step + i * step;
  }

  int64_t segments;
  int64_t length;
  // These are in the input.
  int64_t first;
  int64_t segment_step;
  int64_t step;
  // These are in the patch.
  int64_t result_step;
  int64_t tap_step;
};

// Whether the windows of these results have no padding.
bool LiesInside(const kernel::WindowAxis& axis, kernel::Interval results);

struct ConvolutionWork {
  int64_t tasks;
  bool is_depthwise;
  int64_t patch_pixels;  // How many a patch may have.
};

// Makes `args.results` those of the first phase, which has the most, with a
// part for each phase. Chooses their blocks.
void CutConvolution(ConvolutionWork work, kernel::ConvolutionArgs& args);

}  // namespace sj

#endif  // SHAPEJIT_OPS_ENGINES_CONVOLUTION_GEOMETRY_H_
