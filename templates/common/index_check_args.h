// Looks for an index that is out of range, before an operator writes anything.
//
// Config: the type Index.

#ifndef SHAPEJIT_TEMPLATES_COMMON_INDEX_CHECK_ARGS_H_
#define SHAPEJIT_TEMPLATES_COMMON_INDEX_CHECK_ARGS_H_

#include "templates/common/fault.h"
#include "templates/common/nest.h"

namespace sj::kernel {

struct IndexCheckArgs {
  const void* indices;
  int64_t axis_size;
  FaultSink fault;
  Nest nest;  // Over the indices alone.

  // For GPUs.
  uint32_t* failed;  // Is not 0 once a bad index has been found.
  bool narrow;       // Whether 32 bits hold the nest's positions and offsets.
};

// -size..-1 counts from the end. The result may be out of range.
SJ_INLINE int64_t WrapIndex(int64_t index, int64_t size) {
  return index < 0 ? index + size : index;
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_INDEX_CHECK_ARGS_H_
