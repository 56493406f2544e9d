#include "session/runtime.h"

#include <vector>

#include "plan/machine_limits.h"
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
                                      Coverage coverage, PlanOptions options) {
  options.strided.assign(program.inputs().size() + program.outputs().size(),
                         coverage.strided);
  options.deterministic = deterministic_;
  options.passes = coverage.passes();
  options.store = &weights_;
  absl::StatusOr<Plan> plan = Plan::Prepare(program, device, jit_, options);
  SJ_RETURN_IF_ERROR(recorder_.Note(program, coverage, plan.status()));
  return plan;
}

MachineLimits Runtime::LimitsOf(Device& device) {
  const std::lock_guard lock(limits_mutex_.Get());
  if (!limits_.contains(&device)) {
    const absl::StatusOr<MachineLimits> limits = MeasureLimits(device, jit_);
    if (!limits.ok()) {
      jit_.logger().Write(LogLevel::kInfo, "the limits of ", device.info().name,
                          " cannot be measured: ", limits.status().message());
    }
    limits_[&device] = limits.value_or(MachineLimits{});
  }
  return limits_[&device];
}

JitStats Runtime::stats() const {
  JitStats stats = jit_.stats();
  stats.memory_hits += eager_.hits();
  return stats;
}

}  // namespace sj
