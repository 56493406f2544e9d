// Finds and opens devices by name.

#ifndef SHAPEJIT_RUNTIME_DEVICES_H_
#define SHAPEJIT_RUNTIME_DEVICES_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "base/logger.h"
#include "base/status.h"
#include "runtime/device.h"

namespace sj {

struct DeviceOptions : Callbacks {
  // For CPU kernels, counting the caller's. 0 is UsableCores().
  int num_threads = 0;
  Logger logger;
};

// The names worth trying on this machine. Opening one may still fail, and the
// error then says what is missing. This starts the GPU drivers.
std::vector<std::string> DeviceNames();

// The spelling that DeviceInfo::name uses for `name`.
absl::StatusOr<std::string> CanonicalDeviceName(absl::string_view name);

absl::StatusOr<std::unique_ptr<Device>> OpenDevice(
    absl::string_view name, const DeviceOptions& options);

}  // namespace sj

#endif  // SHAPEJIT_RUNTIME_DEVICES_H_
