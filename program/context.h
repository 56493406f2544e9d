#ifndef SHAPEJIT_PROGRAM_CONTEXT_H_
#define SHAPEJIT_PROGRAM_CONTEXT_H_

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "absl/strings/string_view.h"
#include "base/per_process.h"
#include "base/status.h"
#include "jit/jit.h"
#include "program/eager.h"
#include "program/plan.h"
#include "program/program.h"
#include "program/recorder.h"
#include "program/settings.h"
#include "runtime/device.h"

namespace sj {

// What users call a runtime: devices, and the kernels and plans made for them.
// Contexts share nothing but the disk cache. Thread-safe.
class Context {
 public:
  explicit Context(Settings settings)
      : device_options_(settings.devices),
        deterministic_(settings.deterministic),
        recorder_(std::move(settings.record), settings.jit.logger),
        jit_(std::move(settings.jit)) {}

  // Opens the device on first use. It lives as long as this context.
  absl::StatusOr<Device*> GetDevice(absl::string_view name);

  // Plan::Prepare with this context's settings, recording among them.
  absl::StatusOr<Plan> Prepare(const Program& program, Device& device,
                               bool strided);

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
  Jit jit_;
  Eager eager_{jit_, recorder_, deterministic_};
};

// Waits for the stream, and returns any bad data that its kernels found.
absl::Status Synchronize(Stream& stream,
                         std::optional<std::chrono::nanoseconds> timeout = {});

}  // namespace sj

#endif  // SHAPEJIT_PROGRAM_CONTEXT_H_
