#include "runtime/gpu/gpu_stream.h"

#include <algorithm>
#include <thread>

namespace sj {
namespace {

// What every driver and architecture accepts.
constexpr size_t kMaxGpuArgumentBytes = 4096;

}  // namespace

GpuStream::GpuStream(Device& device, DriverAccess access, NativeStream& native,
                     Releaser& releaser, Ownership ownership)
    : Stream(device, native.fault_record),
      access_(access),
      native_(native),
      ownership_(ownership),
      source_(releaser, native.handle) {}

template <typename Body>
absl::Status GpuStream::Queue(Body body) {
  SJ_RETURN_IF_ERROR(access_.Enqueue(body));
  source_.NoteWork();
  return absl::OkStatus();
}

GpuStream::~GpuStream() {
  if (ownership_ == Ownership::kBorrowed) return;
  StartAfresh().IgnoreError();
  source_.End();
  access_.Release(&GpuDriver::DestroyStream, native_.handle);
}

absl::Status GpuStream::StartAfresh() {
  native_.last_kernel = nullptr;
  return Fill(native_.fault_record, 0, sizeof(kernel::Fault));
}

absl::Status GpuStream::Copy(void* to, const void* from, size_t bytes) {
  if (bytes == 0) return absl::OkStatus();
  return Queue([&](GpuDriver& driver) {
    return driver.Copy(native_.handle, to, from, bytes);
  });
}

absl::Status GpuStream::Fill(void* to, uint8_t byte, size_t bytes) {
  if (bytes == 0) return absl::OkStatus();
  return Queue([&](GpuDriver& driver) {
    return driver.Fill(native_.handle, to, byte, bytes);
  });
}

absl::Status GpuStream::Launch(const Kernel& kernel, Geometry geometry,
                               absl::Span<const std::byte> args) {
  if (geometry.blocks <= 0) return absl::OkStatus();
  const int64_t max_blocks = device().info().max_blocks;
  if (geometry.blocks > max_blocks || geometry.threads < 1 ||
      geometry.threads > kMaxGpuBlockThreads ||
      args.size() > kMaxGpuArgumentBytes) [[unlikely]] {
    return Error(kInternalError, kernel.name, ": a launch of ", geometry.blocks,
                 " blocks of ", geometry.threads, " threads with ", args.size(),
                 " bytes of arguments is outside the limits of ", max_blocks,
                 ", ", kMaxGpuBlockThreads, " and ", kMaxGpuArgumentBytes);
  }
  const auto& function = *static_cast<const GpuFunction*>(kernel.handle);
  const absl::Status status = Queue([&](GpuDriver& driver) {
    return driver.Launch(native_.handle, function.native, geometry, args);
  });
  if (!status.ok()) [[unlikely]] {
    return Annotate(kernel.name, status);
  }
  native_.last_kernel.store(function.name, std::memory_order_release);
  return absl::OkStatus();
}

absl::Status GpuStream::Record(Event& event) {
  return access_.Enqueue([&](GpuDriver& driver) {
    return driver.Record(native_.handle,
                         static_cast<GpuEvent&>(event).handle());
  });
}

absl::Status GpuStream::Wait(Event& event) {
  return access_.Enqueue([&](GpuDriver& driver) {
    return driver.Wait(native_.handle, static_cast<GpuEvent&>(event).handle());
  });
}

bool GpuStream::IsCapturing() {
  bool capturing = false;
  // Whatever the caller does next reports a driver that cannot be used.
  access_
      .Enqueue([&](GpuDriver& driver) {
        capturing = driver.IsCapturing(native_.handle);
        return absl::OkStatus();
      })
      .IgnoreError();
  return capturing;
}

absl::StatusOr<kernel::Fault> GpuStream::Synchronize(
    std::optional<std::chrono::nanoseconds> timeout) {
  // The driver would refuse too, but would also invalidate the capture.
  if (IsCapturing()) {
    return Error(kValueError, device().info().name,
                 ": cannot wait for a stream during a graph's capture");
  }
  kernel::Fault fault = {};
  const uint64_t queued = source_.queued();
  const absl::Status status = access_.Perform([&](GpuDriver& driver) {
    SJ_RETURN_IF_ERROR(timeout ? AwaitIdle(driver, *timeout)
                               : driver.Synchronize(native_.handle));
    source_.Settle(queued);
    return TakeFault(driver, fault);
  });
  if (status.ok()) return fault;
  const char* last = native_.last_kernel.load(std::memory_order_acquire);
  return Error(status.code(), device().info().name, ": ", status.message(),
               last != nullptr
                   ? absl::StrCat("; the last kernel launched was ", last)
                   : "");
}

// Neither driver has a wait with a deadline, so this polls, less and less
// often.
absl::Status GpuStream::AwaitIdle(GpuDriver& driver,
                                  std::chrono::nanoseconds timeout) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::nanoseconds kSpin = std::chrono::microseconds(100);
  constexpr std::chrono::nanoseconds kMaxPause = std::chrono::milliseconds(1);
  const Clock::time_point start = Clock::now();
  while (true) {
    const std::chrono::nanoseconds waited = Clock::now() - start;
    SJ_ASSIGN_OR_RETURN(const bool idle, driver.IsIdle(native_.handle));
    if (idle) return absl::OkStatus();
    if (waited >= timeout) {
      return Error(kTimeoutError, "the stream is still busy after ",
                   std::chrono::duration<double>(timeout).count(), " s");
    }
    if (waited > kSpin) {
      std::this_thread::sleep_for(std::min(waited / 8, kMaxPause));
    }
  }
}

absl::Status GpuStream::TakeFault(GpuDriver& driver, kernel::Fault& fault) {
  void* const stream = native_.handle;
  const std::lock_guard lock(native_.fault_mutex);
  SJ_RETURN_IF_ERROR(
      driver.Copy(stream, &fault, fault_record(), sizeof(fault)));
  SJ_RETURN_IF_ERROR(driver.Synchronize(stream));
  if (fault.source == 0) return absl::OkStatus();
  SJ_RETURN_IF_ERROR(driver.Fill(stream, fault_record(), 0, sizeof(fault)));
  // A graph that uses this record may be replayed next, on another stream.
  return driver.Synchronize(stream);
}

}  // namespace sj
