// The one API behind which every device runs kernels.
//
// A device outlives everything that it creates. Every method is thread-safe.

#ifndef SHAPEJIT_RUNTIME_DEVICE_H_
#define SHAPEJIT_RUNTIME_DEVICE_H_

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "base/status.h"
#include "runtime/target.h"
#include "templates/common/fault.h"

namespace sj {

class Device;

// Device memory is aligned to this many bytes.
inline constexpr int64_t kAlignment = 64;

// Where a tensor's elements are, in DLPack's numbering.
struct Location {
  static constexpr int32_t kHost = 1;

  int32_t type = kHost;
  int32_t index = 0;

  friend bool operator==(Location, Location) = default;
};

// The caller's own services, as sj_runtime_options describes them. Where one is
// null, a device uses its own.
struct Callbacks {
  std::function<void*(Location, size_t bytes)> allocate;
  std::function<void(Location, void* data)> deallocate;
  std::function<void(int64_t count, void (*task)(void*, int64_t), void*)>
      parallel_for;
};

struct DeviceInfo {
  std::string name;  // As users type it: "cpu".
  std::string description;
  Target target;
  Location location;
  // How many blocks make progress at once: threads, or multiprocessors.
  int concurrency = 1;
  // The most blocks in one launch.
  int64_t max_blocks = 1;
};

// An entry point. Valid while its Module lives.
struct Kernel {
  void* handle = nullptr;
  const char* name = "";
};

// A one-dimensional grid. On a CPU a block is a task, and has no threads.
struct Geometry {
  int64_t blocks = 1;
  int threads = 1;
  int shared_bytes = 0;  // For SizedShared, in templates/gpu/thread.h.
};

// A loaded binary. Destroying it waits for launches that still use it.
class Module {
 public:
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  virtual ~Module() = default;

  // In the order of the names that were passed to Device::Load.
  absl::Span<const Kernel> kernels() const { return kernels_; }

 protected:
  Module(absl::Span<const std::string> names, absl::Span<void* const> handles);

 private:
  std::vector<std::string> names_;
  std::vector<Kernel> kernels_;
};

// Device memory. Destroying it waits for work that still uses it.
class Buffer {
 public:
  Buffer() = default;
  Buffer(Device& device, void* data, size_t size)
      : data_(static_cast<std::byte*>(data), Deleter{&device}), size_(size) {}

  std::byte* data() const { return data_.get(); }
  size_t size() const { return size_; }
  // The caller takes over the duty to call Device::Free.
  std::byte* Release() { return data_.release(); }

 private:
  struct Deleter {
    Device* device;
    void operator()(std::byte* data) const;
  };

  std::unique_ptr<std::byte, Deleter> data_;
  size_t size_ = 0;
};

// A point in one stream's work, for other streams to wait for.
class Event {
 public:
  virtual ~Event() = default;
};

// A queue of work that runs in order. A call may return before its work is
// done.
class Stream {
 public:
  struct Returner {
    Stream* stream;
    void operator()(Buffer* buffer) const;
  };
  using Loan = std::unique_ptr<Buffer, Returner>;

  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  virtual ~Stream();

  Device& device() const { return device_; }

  // Either side may be host memory, which must stay valid until the stream has
  // been synchronised. The two ranges do not overlap.
  virtual absl::Status Copy(void* to, const void* from, size_t bytes) = 0;
  virtual absl::Status Fill(void* to, uint8_t byte, size_t bytes) = 0;

  // `args` is the kernel's argument struct, and is copied before this returns.
  // A grid of no blocks does nothing.
  virtual absl::Status Launch(const Kernel& kernel, Geometry geometry,
                              absl::Span<const std::byte> args) = 0;

  // `event` is one of this device's. Waiting for one that was never recorded
  // does nothing.
  virtual absl::Status Record(Event& event) = 0;
  virtual absl::Status Wait(Event& event) = 0;

  // Waits for all work so far, then returns and clears the fault record. Past
  // the timeout, the error names the last kernel launched.
  virtual absl::StatusOr<kernel::Fault> Synchronize(
      std::optional<std::chrono::nanoseconds> timeout) = 0;

  // Whether work is being recorded into a graph, to be run later and often.
  virtual bool IsCapturing() { return false; }

  // Where this stream's kernels report bad data, in device memory. Null if
  // Launch returns only when the kernel is done: the caller then passes a
  // record of its own, and can read it at once.
  kernel::Fault* fault_record() const { return fault_record_; }

  // At least `bytes` of memory for work on this stream alone. The loan may end
  // as soon as that work is queued, since the next borrower's work comes later.
  absl::StatusOr<Loan> Borrow(size_t bytes);

 protected:
  Stream(Device& device, kernel::Fault* fault_record)
      : device_(device), fault_record_(fault_record) {}

 private:
  Device& device_;
  kernel::Fault* fault_record_;
  std::atomic<Buffer*> spare_ = nullptr;
};

class Device {
 public:
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  const DeviceInfo& info() const { return info_; }
  const Callbacks& callbacks() const { return callbacks_; }

  // Uninitialised memory. Even for 0 bytes, the address is not null.
  absl::StatusOr<Buffer> Allocate(size_t bytes);
  void Free(void* data) noexcept;

  virtual Stream& default_stream() = 0;
  virtual absl::StatusOr<std::unique_ptr<Stream>> CreateStream() = 0;
  // Queues work on the caller's own stream, which must outlive the result.
  virtual absl::StatusOr<std::unique_ptr<Stream>> WrapStream(void* native) = 0;
  virtual absl::StatusOr<std::unique_ptr<Event>> CreateEvent() = 0;

  // `binary` was compiled for info().target, and exports each of `names`.
  virtual absl::StatusOr<std::unique_ptr<Module>> Load(
      absl::string_view binary, absl::Span<const std::string> names) = 0;

 protected:
  Device(DeviceInfo info, Callbacks callbacks)
      : info_(std::move(info)), callbacks_(std::move(callbacks)) {}

 private:
  // For when the caller has no allocator. The result is null if there is no
  // room and nothing more to say.
  virtual absl::StatusOr<void*> AllocateOwn(size_t bytes) = 0;
  virtual void FreeOwn(void* data) = 0;

  DeviceInfo info_;
  Callbacks callbacks_;
};

}  // namespace sj

#endif  // SHAPEJIT_RUNTIME_DEVICE_H_
