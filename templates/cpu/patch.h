// Finds and copies parts of the tensors that kernels on rows go through. Like
// that of transpose.h, the code is in the library: in runtime/cpu/patches.cc.

#ifndef SHAPEJIT_TEMPLATES_CPU_PATCH_H_
#define SHAPEJIT_TEMPLATES_CPU_PATCH_H_

#include "templates/common/row_args.h"

namespace sj::kernel {

// A matrix of a Walk's positions. Unless its rows lie end to end, `pitch` is a
// whole number of steps of some dim, and no row crosses such a step.
struct Patch {
  int64_t position;
  int64_t rows;
  int64_t columns;
  int64_t pitch;

  static SJ_INLINE Patch Flat(int64_t position, int64_t count) {
    return {position, 1, count, count};
  }
  SJ_INLINE int64_t end() const {
    return position + (rows - 1) * pitch + columns;
  }
  // As one row, if both it and memory of `memory_pitch` are one. A loop over
  // that is as fast for short rows as for long ones.
  SJ_INLINE Patch Joined(int64_t memory_pitch) const {
    const bool joins = pitch == columns && memory_pitch == columns;
    return joins ? Flat(position, rows * columns) : *this;
  }
};

// In elements.
struct PatchPlace {
  int64_t offset;
  int64_t pitch;
};

// Whether the patch is a matrix in the tensor, with the stride of loop 0 along
// its rows. If so, sets `place`.
extern "C" bool sj_find_patch(const Walk& walk, const Patch& patch,
                              PatchPlace& place);

// Whether `patch` is sure to have the first rows and columns of `earlier`,
// since it has moved only along a loop in which the tensor does not vary.
extern "C" bool sj_patch_repeats(const Walk& walk, const Patch& earlier,
                                 const Patch& patch);

// Between a tensor and a buffer whose rows are contiguous.
struct PatchCopy {
  const void* from;
  void* to;
  bool to_tensor;
  int element_bytes;
  int64_t buffer_pitch;
};

extern "C" void sj_copy_patch(const Walk& walk, const Patch& patch,
                              const PatchCopy& copy);

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_CPU_PATCH_H_
