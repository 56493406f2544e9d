// Nearest-neighbour resizing, between tensors with any strides.
//
// Config: the type Element, an integer of the elements' size.

#ifndef SHAPEJIT_TEMPLATES_COMMON_UPSAMPLE_ARGS_H_
#define SHAPEJIT_TEMPLATES_COMMON_UPSAMPLE_ARGS_H_

#include "templates/common/base.h"

namespace sj::kernel {

constexpr int kMaxUpsampleRank = 5;
constexpr int kMaxUpsampleRepeats = 4;

// One dim of the output, and the input's dim that it is drawn from.
struct UpsampleLoop {
  int64_t size;
  int64_t stride;
  int64_t source_size;
  int64_t source_stride;
  float ratio;
  float shift;  // Added to an index before it is multiplied by `ratio`.
  // If not 0, the source of index i is i / repeats, and `size` is a multiple.
  int32_t repeats;

  SJ_INLINE int64_t SourceOffset(int64_t i) const {
    if (repeats == 1 || repeats == 2)
      return (i >> (repeats - 1)) * source_stride;
    // The largest float that converts to an integer.
    constexpr float kLargest = 0x1.fffffep62F;
    const float position =
        Min((static_cast<float>(i) + shift) * ratio, kLargest);
    return Min(static_cast<int64_t>(position), source_size - 1) * source_stride;
  }
};

struct UpsampleArgs {
  const void* input;
  void* output;
  int64_t count;  // Of the output. It is not 0.
  int32_t rank;   // At least 3.
  bool stream;    // Whether a CPU writes past its caches.
  // In the order of the output's memory, innermost first.
  UpsampleLoop loops[kMaxUpsampleRank];
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_UPSAMPLE_ARGS_H_
