// Streams and events of a CUDA or HIP device.

#ifndef SHAPEJIT_RUNTIME_GPU_GPU_STREAM_H_
#define SHAPEJIT_RUNTIME_GPU_GPU_STREAM_H_

#include <atomic>
#include <chrono>
#include <mutex>
#include <optional>

#include "runtime/device.h"
#include "runtime/gpu/driver_access.h"
#include "runtime/gpu/releaser.h"

namespace sj {

// What a GPU's Kernel::handle points to.
struct GpuFunction {
  void* native;
  const char* name;  // Lives as long as the device.
};

// What all wrappers of one native stream share. It lives as long as the device,
// because work that is queued or captured goes on using the fault record after
// its wrapper is gone.
struct NativeStream {
  void* handle = nullptr;
  // Of the stream that last had the handle, if that is known.
  std::optional<uint64_t> id;
  kernel::Fault* fault_record = nullptr;
  std::atomic<const char*> last_kernel = nullptr;
  std::mutex fault_mutex;  // Makes one step of reading and clearing the record.
};

class GpuEvent final : public Event {
 public:
  GpuEvent(DriverAccess access, void* handle)
      : access_(access), handle_(handle) {}
  GpuEvent(const GpuEvent&) = delete;
  GpuEvent& operator=(const GpuEvent&) = delete;
  ~GpuEvent() override { access_.Release(&GpuDriver::DestroyEvent, handle_); }

  void* handle() const { return handle_; }

 private:
  DriverAccess access_;
  void* handle_;
};

class GpuStream final : public Stream {
 public:
  enum class Ownership : bool { kBorrowed, kOwned };

  GpuStream(Device& device, DriverAccess access, NativeStream& native,
            Releaser& releaser, Ownership ownership);
  ~GpuStream() override;

  absl::Status Copy(void* to, const void* from, size_t bytes) override;
  absl::Status Fill(void* to, uint8_t byte, size_t bytes) override;
  absl::Status Launch(const Kernel& kernel, Geometry geometry,
                      absl::Span<const std::byte> args) override;
  absl::Status Record(Event& event) override;
  absl::Status Wait(Event& event) override;
  absl::StatusOr<kernel::Fault> Synchronize(
      std::optional<std::chrono::nanoseconds> timeout) override;
  bool IsCapturing() override;

  // Forgets what the native stream has done so far. Drivers reuse the handles
  // of streams that have been destroyed.
  absl::Status StartAfresh();

 private:
  // For calls that queue work on memory or modules.
  template <typename Body>
  absl::Status Queue(Body body);
  absl::Status AwaitIdle(GpuDriver& driver, std::chrono::nanoseconds timeout);
  absl::Status TakeFault(GpuDriver& driver, kernel::Fault& fault);

  DriverAccess access_;
  NativeStream& native_;
  Ownership ownership_;
  Releaser::Source source_;
};

}  // namespace sj

#endif  // SHAPEJIT_RUNTIME_GPU_GPU_STREAM_H_
