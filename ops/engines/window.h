// The windows of convolutions and pools: their parameters, their sizes, and the
// layout in which their kernels work.
//
// Users' images are [N,C,...]. Each such operator is defined as an internal one
// on [N,...,C] between two transposes, which the pass `channels_last` moves
// away.

#ifndef SHAPEJIT_OPS_ENGINES_WINDOW_H_
#define SHAPEJIT_OPS_ENGINES_WINDOW_H_

#include <cstdint>
#include <vector>

#include "base/status.h"
#include "ops/core/call.h"
#include "ops/core/inference.h"
#include "ops/core/launch.h"
#include "ops/core/lowering.h"
#include "templates/common/window.h"

namespace sj {

// The `dims` of a transpose from [N,C,...] to [N,...,C], and of its inverse.
std::vector<int64_t> ToChannelsLast(int rank);
std::vector<int64_t> ToChannelsFirst(int rank);
Shape Permuted(const Shape& shape, const std::vector<int64_t>& dims);

// Those that every operator with windows has, beside `stride`.
Param PaddingParam();
Param DilationParam();

// One spatial dim.
struct Window {
  // From its first tap to its last.
  Dim Span() const { return (taps - 1) * dilation + 1; }

  Dim taps;
  int64_t stride;
  int64_t dilation;
  Dim before;
  Dim after;
};

// Refuses an input that does not have 1 or 2 spatial dims.
absl::Status CheckImageRank(const Call& call, const Inference& inference);

// A parameter that has one number for all spatial dims or one for each, and
// none below `least`.
absl::Status CheckPerDim(const Call& call, const Inference& inference,
                         absl::string_view name, int64_t least);
std::vector<int64_t> PerDim(const Call& call, absl::string_view name);

// Checks stride, padding and dilation, so that WindowsOf may be called.
absl::Status CheckWindows(const Call& call, Inference& inference,
                          absl::Span<const Dim> taps);
// A stride of None is the number of taps.
std::vector<Window> WindowsOf(const Call& call, absl::Span<const Dim> taps);

// Requires that a window fits in a padded spatial dim, but for `slack`
// positions.
absl::Status RequireWindowFits(Inference& inference, int spatial_dim,
                               const Dim& size, const Window& window,
                               int64_t slack = 0);

// The windows of a node, for its launcher.
class WindowLocator {
 public:
  WindowLocator(const std::vector<Window>& windows, Lowering& lowering);

  // Both are [N,...,C].
  kernel::WindowAxes Locate(const Launch& launch, const TensorView& input,
                            const TensorView& output) const;

 private:
  struct Axis {
    int64_t stride;
    int64_t dilation;
    SizeId taps;
    SizeId before;
    SizeId after;
  };

  std::vector<Axis> axes_;
};

}  // namespace sj

#endif  // SHAPEJIT_OPS_ENGINES_WINDOW_H_
