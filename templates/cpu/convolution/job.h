// What the library asks of the kernels of a CPU's convolution. As for a
// product, it does all but the inner loops itself, and each job is a launch of
// one task.
//
// A block of results reads a patch of the input. Where that has no padding and
// needs no converting, it is read in place, and otherwise it is staged: each
// element is copied once, and not once for each tap. A tile of pixels then runs
// over the taps as a product's does over its depth.
//
// The filters are in panels of [taps, channels / n, kFilterColumns, n]
// elements, with zeros past their edges, where n is kFilterQuad for bytes and
// otherwise 1.
//
// Config: as in common/convolution_args.h, and the flag kHasFilterZeros.

#ifndef SHAPEJIT_TEMPLATES_CPU_CONVOLUTION_JOB_H_
#define SHAPEJIT_TEMPLATES_CPU_CONVOLUTION_JOB_H_

#include "templates/common/convolution_args.h"
#include "templates/cpu/product/job.h"
#include "templates/cpu/share.h"

namespace sj::kernel {

constexpr int kFilterColumns = 16;
constexpr int kFilterQuad = 4;
// The most positions, and runs of them, that are summed in order.
constexpr int kConvolutionStretch = 640;
constexpr int kConvolutionRuns = 64;
// What a stretch of any tile's filters takes once it is widened. A block's sums
// for those columns fit too.
constexpr int kWidenedFilterBytes = kConvolutionStretch * 128;
// A tile may read so many entries past the last pixel, and write as many rows
// of sums.
constexpr int kSparePixels = 8;

// Asks StagePixels for part of a row of a patch: the input's pixels at first,
// first + step and so on. Those outside the row are padding.
struct StageJob {
  const void* row;  // Null if it is all padding.
  int64_t size;
  int64_t first;
  int64_t step;
  int64_t count;
  int64_t groups;
  int64_t channels;  // In each group.
  int64_t pitch;     // The same in the patch, where they are padded.
  ConvolutionZeros zeros;
  void* patch;
  int64_t offset;  // In elements, whose type is the kernels' own affair.
};

// Positions that are neighbours both in a patch and in a panel.
struct TapRun {
  int64_t patch;   // How many elements past a pixel's first it starts.
  int64_t filter;  // Its first position in a panel.
  int64_t length;
};

// Asks ConvolvePatch for the sums of some columns of one group, over one
// stretch.
struct PatchJob {
  const void* patch;
  int64_t offset;         // To the group's channels, in elements.
  const int64_t* pixels;  // The offset of each.
  int64_t pixel_count;
  const TapRun* runs;
  int64_t run_count;
  const void* panels;  // All of them.
  int64_t panel_bytes;
  Interval columns;
  ConvolutionZeros zeros;
  uint64_t next;  // The filters that the next job is likely to read first.
  bool adds;      // If false, the sums are overwritten.
  // A row for each pixel, from the start of the first column's panel to the end
  // of the last one's. What the other columns get is of no use.
  void* sums;
  int64_t pitch;
  void* room;  // Of kWidenedFilterBytes.
  // What the sums are about to meet, from its column 0 on, with a row for each
  // pixel.
  const ResultRows* results;
  int result_count;
};

// Which taps of the filters stand for those of a WindowAxis.
struct FilterTaps {
  int64_t first = 0;
  int64_t step = 1;
};

// Asks ConvolveDepthwise for the sums of a block, where each column reads one
// channel, its own. It reads the input in place.
struct DepthwiseJob {
  const void* image;
  int64_t channels;
  WindowAxes axes;
  FilterTaps down_taps;  // Counted through all of a filter's taps.
  FilterTaps across_taps;
  Interval down;
  Interval across;
  Interval columns;  // They start a panel.
  const void* panels;
  int64_t panel_bytes;
  ConvolutionZeros zeros;
  void* sums;
  int64_t pitch;
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_CONVOLUTION_JOB_H_
