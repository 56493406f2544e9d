#include "runtime/devices.h"

#include "absl/strings/str_join.h"
#include "base/text.h"
#include "runtime/cpu/cpu_device.h"

namespace sj {

std::vector<std::string> DeviceNames() { return {"cpu"}; }

absl::StatusOr<std::string> CanonicalDeviceName(absl::string_view name) {
  if (name == "cpu" || name == "cpu:0") return "cpu";
  return Error(kDeviceError, "unknown device ", Quote(name),
               "; the devices are ", absl::StrJoin(DeviceNames(), ", "));
}

absl::StatusOr<std::unique_ptr<Device>> OpenDevice(
    absl::string_view name, const DeviceOptions& options) {
  SJ_RETURN_IF_ERROR(CanonicalDeviceName(name).status());
  return MakeCpuDevice(HostTarget(), options.num_threads);
}

}  // namespace sj
