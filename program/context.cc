#include "program/context.h"

#include "runtime/devices.h"

namespace sj {

absl::StatusOr<Device*> Context::GetDevice(absl::string_view name) {
  SJ_ASSIGN_OR_RETURN(const std::string canonical, CanonicalDeviceName(name));
  const std::lock_guard lock(devices_mutex_.Get());
  std::unique_ptr<Device>& device = devices_[canonical];
  if (device == nullptr) {
    SJ_ASSIGN_OR_RETURN(device, OpenDevice(canonical, device_options_));
  }
  return device.get();
}

JitStats Context::stats() const {
  JitStats stats = jit_.stats();
  stats.memory_hits += eager_.hits();
  return stats;
}

absl::Status Synchronize(Stream& stream,
                         std::optional<std::chrono::nanoseconds> timeout) {
  SJ_ASSIGN_OR_RETURN(const kernel::Fault fault, stream.Synchronize(timeout));
  return ToStatus(fault);
}

}  // namespace sj
