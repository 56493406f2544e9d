// The largest of some contiguous integers, or -1 if none is larger.
//
// Config: the type Element; kRefuseNegative, to report those as faults.

#ifndef SHAPEJIT_TEMPLATES_COMMON_LARGEST_ARGS_H_
#define SHAPEJIT_TEMPLATES_COMMON_LARGEST_ARGS_H_

#include "templates/common/fault.h"

namespace sj::kernel {

struct LargestArgs {
  const void* elements;
  int64_t count;
  int64_t* largest;  // One for each block or task.
  FaultSink fault;
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_LARGEST_ARGS_H_
