// Looks for a bad element in one tensor, and reports it as the bits of a
// double.
//
// The Config is that of map_args.h, with a function that is true of a bad one.

#ifndef SHAPEJIT_TEMPLATES_COMMON_MAP_CHECK_ARGS_H_
#define SHAPEJIT_TEMPLATES_COMMON_MAP_CHECK_ARGS_H_

#include "templates/common/fault.h"
#include "templates/common/map_args.h"

namespace sj::kernel {

// Operand 0 of the nest is an output that does not exist.
struct MapCheckArgs : MapArgs {
  FaultSink fault;
  uint32_t* failed;  // On a GPU, set by a fault.
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_MAP_CHECK_ARGS_H_
