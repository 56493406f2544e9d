#include "runtime/devices.h"

#include "absl/strings/str_join.h"
#include "base/text.h"
#include "runtime/cpu/cpu_device.h"
#include "runtime/sim/sim_device.h"

namespace sj {

std::vector<std::string> DeviceNames() {
 std::vector<std::string> names = {"cpu"};
 for (const SimProfile& sim : kSimProfiles) names.emplace_back(sim.name);
 return names;
}

absl::StatusOr<std::string> CanonicalDeviceName(absl::string_view name) {
  if (name == "cpu" || name == "cpu:0") return "cpu";
  if (FindSimProfile(name) != nullptr) return std::string(name);
  return Error(kDeviceError, "unknown device ", Quote(name),
               "; the devices are ", absl::StrJoin(DeviceNames(), ", "));
}

absl::StatusOr<std::unique_ptr<Device>> OpenDevice(
    absl::string_view name, const DeviceOptions& options) {
  SJ_RETURN_IF_ERROR(CanonicalDeviceName(name).status());
  if (const SimProfile* sim = FindSimProfile(name)) return MakeSimDevice(*sim);
  return MakeCpuDevice(HostTarget(), options.num_threads);
}

}  // namespace sj
