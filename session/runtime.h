#ifndef SHAPEJIT_SESSION_RUNTIME_H_
#define SHAPEJIT_SESSION_RUNTIME_H_

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "absl/strings/string_view.h"
#include "base/per_process.h"
#include "base/status.h"
#include "graph/program.h"
#include "jit/jit.h"
#include "plan/plan.h"
#include "runtime/device.h"
#include "session/eager.h"
#include "session/recorder.h"
#include "session/settings.h"

namespace sj {

// Devices, and the kernels and plans made for them.
// Runtimes share nothing but the disk cache. Thread-safe.
class Runtime {
 public:
  explicit Runtime(Settings settings)
      : device_options_(settings.devices),
        deterministic_(settings.deterministic),
        recorder_(std::move(settings.record), settings.jit.logger),
        jit_(std::move(settings.jit)) {}

  // Opens the device on first use. It lives as long as this runtime.
  absl::StatusOr<Device*> GetDevice(absl::string_view name);

  // Plan::Prepare with this runtime's settings, recording among them. Those and
  // the coverage override what `options` says of the same.
  absl::StatusOr<Plan> Prepare(const Program& program, Device& device,
                               Coverage coverage, PlanOptions options = {});

  // Measured when first asked for. What cannot be measured is 0.
  MachineLimits LimitsOf(Device& device);

  bool deterministic() const { return deterministic_; }
  Jit& jit() { return jit_; }
  Eager& eager() { return eager_; }

  // An eager call that finds its plan counts as a hit in memory.
  JitStats stats() const;

 private:
  const DeviceOptions device_options_;
  const bool deterministic_;
  Recorder recorder_;
  PerProcess<std::mutex> devices_mutex_;
  // Before what refers to them, so that they are destroyed last.
  std::map<std::string, std::unique_ptr<Device>> devices_;
  PerProcess<std::mutex> limits_mutex_;
  std::map<const Device*, MachineLimits> limits_;
  WeightStore weights_;
  Jit jit_;
  Eager eager_{jit_, recorder_, deterministic_};
};

}  // namespace sj

#endif  // SHAPEJIT_SESSION_RUNTIME_H_
