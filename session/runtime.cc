#include "session/runtime.h"

#include <vector>

#include "runtime/devices.h"

namespace sj {

absl::StatusOr<Device*> Runtime::GetDevice(absl::string_view name) {
  SJ_ASSIGN_OR_RETURN(const std::string canonical, CanonicalDeviceName(name));
  const std::lock_guard lock(devices_mutex_.Get());
  std::unique_ptr<Device>& device = devices_[canonical];
  if (device == nullptr) {
    SJ_ASSIGN_OR_RETURN(device, OpenDevice(canonical, device_options_));
  }
  return device.get();
}

absl::StatusOr<Plan> Runtime::Prepare(const Program& program, Device& device,
                                      bool strided) {
  const size_t tensors = program.inputs().size() + program.outputs().size();
  absl::StatusOr<Plan> plan =
      Plan::Prepare(program, device, jit_,
                    {.strided = std::vector<bool>(tensors, strided),
                     .deterministic = deterministic_});
  SJ_RETURN_IF_ERROR(
      recorder_.Note(program, {.strided = strided}, plan.status()));
  return plan;
}

JitStats Runtime::stats() const {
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
