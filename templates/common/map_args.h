#ifndef SHAPEJIT_TEMPLATES_COMMON_MAP_ARGS_H_
#define SHAPEJIT_TEMPLATES_COMMON_MAP_ARGS_H_

#include "templates/common/nest.h"

namespace sj::kernel {

struct MapArgs {
  void* output;
  bool stream;  // Whether a CPU writes past its caches.
  Source inputs[kMaxOperands - 1];
  Nest nest;  // Operand 0 is the output, and the inputs follow.
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_MAP_ARGS_H_
