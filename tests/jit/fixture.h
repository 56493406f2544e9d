#ifndef SHAPEJIT_TESTS_JIT_FIXTURE_H_
#define SHAPEJIT_TESTS_JIT_FIXTURE_H_

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "jit/jit.h"
#include "runtime/cpu/cpu_device.h"
#include "tests/support/files.h"
#include "tests/support/matchers.h"

namespace sj {

// Options with a cold cache and a log that the test can read.
class JitTest : public testing::Test {
 protected:
  // Has no kernels, and so is quick to compile.
  static KernelSpec Spec(Fact size = {}) {
    return KernelSpec("cpu/task.h", {}).SetFact("Size", size);
  }

  absl::StatusOr<std::shared_ptr<const Module>> Load(
      Jit& jit, const KernelSpec& spec = Spec()) {
    return jit.Load(spec, *device_, "a test");
  }

  const TempFolder cache_;
  const std::unique_ptr<Device> device_ = MakeCpuDevice(HostTarget(), 1);
  std::mutex log_mutex_;
  std::vector<std::string> infos_;
  std::vector<std::string> warnings_;
  JitOptions options_ = {
      .cache_folder = cache_.path(),
      .logger = {
          LogLevel::kInfo, [this](LogLevel level, const std::string& line) {
            const std::lock_guard lock(log_mutex_);
            (level == LogLevel::kInfo ? infos_ : warnings_).push_back(line);
          }}};
};

}  // namespace sj

#endif  // SHAPEJIT_TESTS_JIT_FIXTURE_H_
