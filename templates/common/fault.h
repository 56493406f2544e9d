// How a kernel reports bad data. It never traps.

#ifndef SHAPEJIT_TEMPLATES_COMMON_FAULT_H_
#define SHAPEJIT_TEMPLATES_COMMON_FAULT_H_

#include "templates/common/base.h"

namespace sj::kernel {

// The first thread to replace a `source` of 0 fills in the rest.
struct Fault {
  uint32_t source;  // Which operator found it; 0 for no fault.
  int64_t value;
  int64_t limit;
};

// Where, and in whose name, a launch reports.
struct FaultSink {
  Fault* record;
  uint32_t source;
};

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_COMMON_FAULT_H_
