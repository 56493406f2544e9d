// What the library asks of the kernels of a CPU's quantised product.
//
// PrepareActivations puts each row of the input in the form that products read:
// whole runs, padded with zeros. MultiplyQuantized computes the sums of a block
// of the result, and the epilogue is FinishSums of product/finish.h. Neither
// form depends on the instruction set, so kernels that were compiled for
// different ones work together.

#ifndef SHAPEJIT_TEMPLATES_CPU_QUANTIZED_JOB_H_
#define SHAPEJIT_TEMPLATES_CPU_QUANTIZED_JOB_H_

#include "templates/common/formats/quantized_panels.h"

namespace sj::kernel::quantized {

// A run of activations that have been rounded to int8. Others are plain f32.
// Each word is what one step multiplies a word of codes by.
template <int kBits, int kLength>
struct RoundedRun {
  // Four i8 each. At 4 bits, the even positions of a word of codes come first,
  // and then the odd.
  uint32_t bytes[kLength / 4];
  float scale;
  // The sum of the integers, times the negative of the middle code.
  float offset;
};

// Many processors multiply 8-bit codes faster by i16.
template <int kLength>
struct RoundedRun<8, kLength> : RoundedRun<4, kLength> {
  // Two i16 each, and again the even positions of a word of codes first.
  uint32_t shorts[kLength / 2];
};

constexpr int RoundedRunBytes(int bits, int length) {
  return (bits == 8 ? 3 : 1) * length + 2 * static_cast<int>(sizeof(float));
}

// Its Config: the type Input, kBits, kBlockSize and the flag kRounds.
struct PrepareArgs {
  const void* input;  // [rows, depth]
  void* activations;
  int64_t rows;
  int64_t depth;
};

// The panels of a job come in groups of at most so many.
constexpr int kMostStripPanels = 2;
// The rows of every tile divide this.
constexpr int kRowGranule = 12;

// It is a launch of one task. Its Config: the flag kRounds, and what
// common/quantized/codes.h lists.
struct MultiplyJob {
  const void* activations;
  const void* weights;
  int64_t rows;
  // Of the whole product. Only this may decide the order of a sum.
  int64_t all_rows;
  int64_t panels;
  int64_t panel_bytes;
  int64_t runs;  // In a row. At least 1.
  // For each row, `pitch` floats, which is room for whole groups of panels.
  float* sums;
  int64_t pitch;
  bool streams;  // Whether the weights are read once, and not worth caching.
};

}  // namespace sj::kernel::quantized

#endif  // SHAPEJIT_TEMPLATES_CPU_QUANTIZED_JOB_H_
