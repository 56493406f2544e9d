#ifndef SHAPEJIT_TEMPLATES_COMMON_BINCOUNT_ARGS_H_
#define SHAPEJIT_TEMPLATES_COMMON_BINCOUNT_ARGS_H_

#include "templates/common/fault.h"

namespace sj::kernel {

// All tensors are contiguous.
struct BincountArgs {
  const void* ids;      // [rows, count]
  const void* weights;  // The same shape, if there are any.
  void* output;         // [rows, bins]
  int64_t rows;
  int64_t count;
  int64_t bins;

  // Private histograms, each of `capacity` 8-byte bins.
  void* partials;
  int64_t partial_count;
  int64_t capacity;
  int64_t* largest;  // For each partial, the largest id seen, or -1.

  FaultSink fault;
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_BINCOUNT_ARGS_H_
