// Kernels that go along one dim of a tensor, a line at a time.
//
// Config: the type Input.

#ifndef SHAPEJIT_TEMPLATES_COMMON_LINE_ARGS_H_
#define SHAPEJIT_TEMPLATES_COMMON_LINE_ARGS_H_

#include "templates/common/nest.h"

namespace sj::kernel {

constexpr int kLineTensors = 3;  // The input, and up to two outputs.

// One tensor's elements along the dim.
template <typename T>
struct Line {
  SJ_INLINE T& operator[](int64_t i) const { return first[i * step]; }

  T* first;
  int64_t step;
};

struct LineArgs {
  template <typename T>
  SJ_INLINE Line<T> LineOf(int tensor, int64_t offset) const {
    return {static_cast<T*>(data[tensor]) + offset, steps[tensor]};
  }

  void* data[kLineTensors];
  int64_t steps[kLineTensors];
  int64_t length;         // Of the input's lines.
  int64_t output_length;  // At least 1.
  Nest starts;            // Where the lines start.
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_LINE_ARGS_H_
