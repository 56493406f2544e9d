// `shapejit check`: compares a device with the CPU, and times it.

#ifndef SHAPEJIT_TOOLS_CHECK_CHECK_H_
#define SHAPEJIT_TOOLS_CHECK_CHECK_H_

#include <ostream>
#include <string>
#include <vector>

#include "base/status.h"
#include "session/runtime.h"

namespace sj {

struct CheckRequest {
  std::string device;
  // Only cases whose names start with one of these, if there are any.
  std::vector<std::string> prefixes;
  bool is_timed = true;
};

// Writes a report as it goes, and returns whether all went well. An error means
// that no case could be run.
absl::StatusOr<bool> CheckDevice(Runtime& runtime, const CheckRequest& request,
                                 std::ostream& report);

}  // namespace sj

#endif  // SHAPEJIT_TOOLS_CHECK_CHECK_H_
