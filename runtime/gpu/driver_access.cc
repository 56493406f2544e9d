#include "runtime/gpu/driver_access.h"

#include <cstdlib>

namespace sj {

absl::Status DriverLifetime::Claim() {
  uint64_t nobody = kNobody;
  owner_.compare_exchange_strong(nobody, ForkGeneration());
  return Check();
}

void DriverLifetime::WatchForExit() {
  if (!watching_.exchange(true)) std::atexit([] { exiting_ = true; });
}

absl::Status DriverLifetime::WhyUnusable() {
  if (exiting_) return Error(kDeviceError, "the process is exiting");
  return Error(kDeviceError,
               "the GPU driver was started before this process was forked, "
               "and cannot be used in the child; fork first, or spawn");
}

}  // namespace sj
