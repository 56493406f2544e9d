#include "ops/engines/convolution/geometry.h"

#include <algorithm>
#include <numeric>

#include "ops/engines/product/matmul_geometry.h"

namespace sj {
namespace {

using kernel::kFilterColumns;
using kernel::WindowAxis;

// The length of the fewest equal pieces of at most `most`.
int64_t EvenPiece(int64_t total, int64_t most) {
  return kernel::CeilDiv(total,
                         kernel::CeilDiv(total, std::max<int64_t>(most, 1)));
}

// No phase's patch is larger than this one's.
WindowAxis WidestPhase(const WindowAxis& whole, bool transposed) {
  if (!transposed) return whole;
  const int64_t common = std::gcd(whole.stride, whole.dilation);
  return {.count = kernel::CeilDiv(whole.count, whole.stride),
          .taps = kernel::CeilDiv(whole.taps, whole.stride / common),
          .dilation = whole.dilation / common};
}

}  // namespace

int64_t Phase::CountOf(const WindowAxis& whole, bool transposed) {
  return transposed ? std::min(whole.stride, whole.count) : 1;
}

Phase Phase::Of(const WindowAxis& whole, bool transposed, int64_t index) {
  if (!transposed) return {.axis = whole};
  const int64_t common = std::gcd(whole.stride, whole.dilation);
  const int64_t period = whole.stride / common;
  Phase phase = {
      .axis = {.size = whole.size,
               .count = kernel::CeilDiv(whole.count - index, whole.stride),
               .taps = 0,
               .dilation = whole.dilation / common},
      .first = index,
      .step = whole.stride};
  const int64_t place = index + whole.before;
  for (int64_t tap = 0; tap < std::min(period, whole.taps); ++tap) {
    if ((place - tap * whole.dilation) % whole.stride != 0) continue;
    // The last of the filter's taps reads the earliest source.
    phase.axis.taps = kernel::CeilDiv(whole.taps - tap, period);
    phase.taps = {.first = tap + (phase.axis.taps - 1) * period,
                  .step = -period};
    phase.axis.before =
        (phase.taps.first * whole.dilation - place) / whole.stride;
    break;
  }
  return phase;
}

PatchAxis PatchAxis::Of(const WindowAxis& axis, kernel::Interval results) {
  const int64_t first = axis.Source(results.begin, 0);
  const int64_t span = axis.Source(results.end - 1, axis.taps - 1) - first + 1;
  if (axis.taps > 0 && span <= results.size() * axis.taps) {
    return {.segments = 1,
            .length = span,
            .first = first,
            .step = 1,
            .result_step = axis.stride,
            .tap_step = axis.dilation};
  }
  return {.segments = axis.taps,
          .length = results.size(),
          .first = first,
          .segment_step = axis.dilation,
          .step = axis.stride,
          .result_step = 1,
          .tap_step = results.size()};
}

bool LiesInside(const WindowAxis& axis, kernel::Interval results) {
  return axis.taps > 0 && axis.Source(results.begin, 0) >= 0 &&
         axis.Source(results.end - 1, axis.taps - 1) < axis.size;
}

void CutConvolution(ConvolutionWork work, kernel::ConvolutionArgs& args) {
  constexpr int64_t kBlockColumns = 64;
  // Whole pixels are read in order, where little is done with each element.
  constexpr int64_t kDepthwiseColumns = 128;
  // With so many each, tasks end together.
  constexpr int64_t kBlocksPerTask = 4;
  constexpr int64_t kLeastPixels = 48;

  const bool transposed = args.shape.transposed;
  const WindowAxis down = WidestPhase(args.axes.down, transposed);
  const WindowAxis across = WidestPhase(args.axes.across, transposed);
  kernel::MatmulArgs& results = args.results;
  results.parts = Phase::CountOf(args.axes.down, transposed) *
                  Phase::CountOf(args.axes.across, transposed);
  results.batch_sizes[0] = down.count;
  results.batches = down.count * results.batch_sizes[1];
  results.rows = across.count;
  for (kernel::Matrices& tensor : results.tensors) {
    if (!transposed) break;
    tensor.batch[0] *= args.axes.down.stride;
    tensor.row *= args.axes.across.stride;
  }

  const int64_t panels =
      kernel::CeilDiv<int64_t>(results.columns, kFilterColumns);
  const auto cut = [&](int64_t most_columns, int64_t most_pixels) {
    results.block_columns =
        EvenPiece(panels, most_columns / kFilterColumns) * kFilterColumns;
    int64_t pixels =
        std::min(most_pixels, kConvolutionSums / results.block_columns);
    do {
      results.block_rows = EvenPiece(across.count, pixels);
      results.block_items = EvenPiece(down.count, pixels / results.block_rows);
      pixels = results.block_rows * results.block_items * 3 / 4;
    } while (pixels > 0 &&
             PatchAxis::Of(down, {0, results.block_items}).size() *
                     PatchAxis::Of(across, {0, results.block_rows}).size() >
                 work.patch_pixels);
    return work.tasks == 1 ||
           MatmulBlocks(results) >= kBlocksPerTask * work.tasks;
  };
  int64_t columns = work.is_depthwise ? kDepthwiseColumns : kBlockColumns;
  int64_t pixels = kConvolutionPixels;
  while (!cut(columns, pixels) && columns > kFilterColumns) {
    if (pixels > 2 * kLeastPixels) {
      pixels /= 2;
    } else {
      columns /= 2;
    }
  }
}

}  // namespace sj
