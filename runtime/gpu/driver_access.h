// When a GPU driver may be called, and how to call it without disturbing the
// program that shares it with us.

#ifndef SHAPEJIT_RUNTIME_GPU_DRIVER_ACCESS_H_
#define SHAPEJIT_RUNTIME_GPU_DRIVER_ACCESS_H_

#include <atomic>
#include <cstdint>

#include "absl/cleanup/cleanup.h"
#include "base/per_process.h"
#include "base/status.h"
#include "runtime/gpu/driver.h"

namespace sj {

// Of one vendor's driver in this process. A driver does not survive a fork, and
// shuts itself down during exit, perhaps before a static handle is destroyed.
// Thread-safe, and trivially destructible.
class DriverLifetime {
 public:
  // Call before starting the driver.
  absl::Status Claim();
  bool claimed() const { return owner_ != kNobody; }

  // Call after starting it. Exit handlers run last first, so ours then runs
  // before the driver's own.
  void WatchForExit();

  absl::Status Check() const {
    if (owner_.load(std::memory_order_relaxed) == ForkGeneration() &&
        !exiting_.load(std::memory_order_relaxed)) [[likely]] {
      return absl::OkStatus();
    }
    return WhyUnusable();
  }

 private:
  static constexpr uint64_t kNobody = ~uint64_t{0};

  static absl::Status WhyUnusable();

  static constinit inline std::atomic<bool> exiting_ = false;
  std::atomic<uint64_t> owner_ = kNobody;
  std::atomic<bool> watching_ = false;
};

// The way to an open driver. Each method calls `body`, which takes a GpuDriver&
// and returns a Status, with the device current, and then puts back what was.
class DriverAccess {
 public:
  DriverAccess(GpuDriver& driver, const DriverLifetime& lifetime)
      : driver_(driver), lifetime_(lifetime) {}

  bool IsUsable() const { return lifetime_.Check().ok(); }

  // For calls that only add work to a stream, which a capture may record.
  template <typename Body>
  absl::Status Enqueue(Body body) const {
    SJ_RETURN_IF_ERROR(lifetime_.Check());
    GpuDriver::Previous previous;
    SJ_RETURN_IF_ERROR(driver_.Enter(previous));
    const absl::Cleanup leave = [&] {
      if (previous.switched) driver_.Leave(previous);
    };
    return body(driver_);
  }

  // For calls that act at once. By default, one of these on any thread would
  // invalidate a capture that the host program has in progress.
  template <typename Body>
  absl::Status Perform(Body body) const {
    return Enqueue([&](GpuDriver& driver) {
      const absl::Cleanup restore = [&driver,
                                     mode = driver.RelaxCaptureMode()] {
        driver.RestoreCaptureMode(mode);
      };
      return body(driver);
    });
  }

  // For destructors. Where the driver cannot be called, the end of the process
  // releases the handle instead.
  void Release(void (GpuDriver::*release)(void*), void* handle) const {
    Perform([&](GpuDriver& driver) {
      (driver.*release)(handle);
      return absl::OkStatus();
    }).IgnoreError();
  }

 private:
  GpuDriver& driver_;
  const DriverLifetime& lifetime_;
};

}  // namespace sj

#endif  // SHAPEJIT_RUNTIME_GPU_DRIVER_ACCESS_H_
