// One-hot encoding.
//
// Config: the types Index, On, Off and Output; kWrapNegative; the facts Classes
// and Inner.

#ifndef SHAPEJIT_TEMPLATES_COMMON_ONE_HOT_ARGS_H_
#define SHAPEJIT_TEMPLATES_COMMON_ONE_HOT_ARGS_H_

#include "templates/common/nest.h"

namespace sj::kernel {

// The indices and the output are contiguous.
struct OneHotArgs {
  const void* indices;  // [outer, inner]
  void* output;         // [outer, classes, inner]
  int64_t outer;
  int64_t classes;
  int64_t inner;
  Source on;
  Source off;
  bool stream;  // Whether a CPU writes past its caches.
};

// The class that an index names. It may be out of range.
template <typename C>
SJ_INLINE int64_t ClassOf(int64_t index, int64_t classes) {
  return C::kWrapNegative && index < 0 ? index + classes : index;
}

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_ONE_HOT_ARGS_H_
