#include "runtime/sim/sim_device.h"

#include <cstring>
#include <mutex>
#include <utility>

#include "runtime/cpu/object_linker.h"
#include "runtime/sim/machine.h"

namespace sj {
namespace {

// All streams take turns on one machine.
struct LockedMachine {
  std::mutex mutex;
  sim::Machine machine;
};

class SimStream final : public Stream {
 public:
  SimStream(Device& device, LockedMachine& locked)
      : Stream(device, &fault_),
        mutex_(locked.mutex),
        machine_(locked.machine) {}

  absl::Status Copy(void* to, const void* from, size_t bytes) override {
    if (bytes == 0) return absl::OkStatus();
    const std::lock_guard lock(mutex_);
    SJ_RETURN_IF_ERROR(CheckBounds("a copy reads ", from, bytes));
    SJ_RETURN_IF_ERROR(CheckBounds("a copy writes ", to, bytes));
    std::memcpy(to, from, bytes);
    return absl::OkStatus();
  }

  absl::Status Fill(void* to, uint8_t byte, size_t bytes) override {
    if (bytes == 0) return absl::OkStatus();
    const std::lock_guard lock(mutex_);
    SJ_RETURN_IF_ERROR(CheckBounds("a fill writes ", to, bytes));
    std::memset(to, byte, bytes);
    return absl::OkStatus();
  }

  absl::Status Launch(const Kernel& kernel, Geometry geometry,
                      absl::Span<const std::byte> args) override {
    if (geometry.blocks == 0) return absl::OkStatus();
    absl::Status status = CheckGeometry(geometry);
    if (status.ok()) {
      const std::lock_guard lock(mutex_);
      status = sim::RunGrid(machine_, kernel, geometry, args);
    }
    return Annotate(absl::StrCat(kernel.name, " on ", device().info().name),
                    status);
  }

  absl::Status Record(Event& /*event*/) override { return absl::OkStatus(); }
  absl::Status Wait(Event& /*event*/) override { return absl::OkStatus(); }

  absl::StatusOr<kernel::Fault> Synchronize(
      std::optional<std::chrono::nanoseconds> /*timeout*/) override {
    const std::lock_guard lock(mutex_);
    return std::exchange(fault_, {});
  }

 private:
  absl::Status CheckBounds(absl::string_view action, const void* data,
                           size_t bytes) const {
    const auto range =
        machine_.memory.RangeAround(reinterpret_cast<uintptr_t>(data), bytes);
    if (range.ok()) return absl::OkStatus();
    return Error(kDeviceError, action, range.status().message());
  }

  absl::Status CheckGeometry(Geometry geometry) const {
    const DeviceInfo& info = device().info();
    if (geometry.blocks < 0 || geometry.blocks > info.max_blocks) {
      return Error(kDeviceError, "cannot launch ", geometry.blocks,
                   " blocks; the limit is ", info.max_blocks);
    }
    if (geometry.threads <= 0 || geometry.threads > kernel::kBlockThreads ||
        geometry.threads % info.target.warp_size != 0) {
      return Error(kDeviceError, "cannot launch blocks of ", geometry.threads,
                   " threads; a block has up to ", kernel::kBlockThreads,
                   ", in warps of ", info.target.warp_size);
    }
    return absl::OkStatus();
  }

  std::mutex& mutex_;
  sim::Machine& machine_;
  kernel::Fault fault_ = {};
};

DeviceInfo InfoOf(const SimProfile& profile) {
  Target target = HostTarget();
  target.backend = Backend::kSim;
  target.warp_size = profile.warp_size;
  target.has_64bit_atomics = profile.has_64bit_atomics;
  std::string description =
      absl::StrCat("simulated GPU, warps of ", profile.warp_size);
  if (!profile.has_64bit_atomics) description += ", no 64-bit atomics";
  if (profile.max_blocks != SimProfile().max_blocks) {
    absl::StrAppend(&description, ", at most ", profile.max_blocks, " blocks");
  }
  return {.name = std::string(profile.name),
          .description = std::move(description),
          .target = std::move(target),
          .concurrency = sim::kResidentBlocks,
          .max_blocks = profile.max_blocks};
}

class SimDevice final : public Device {
 public:
  SimDevice(const SimProfile& profile, const Callbacks& callbacks)
      : Device(InfoOf(profile), callbacks),
        locked_{.machine = {.warp_size = profile.warp_size,
                            .step_budget = profile.step_budget,
                            .random = std::minstd_rand(profile.seed)}} {}

  Stream& default_stream() override { return default_stream_; }

  absl::StatusOr<std::unique_ptr<Stream>> CreateStream() override {
    return std::make_unique<SimStream>(*this, locked_);
  }

  absl::StatusOr<std::unique_ptr<Stream>> WrapStream(void* native) override {
    if (native != nullptr) {
      return Error(kValueError, info().name,
                   " has no native streams; pass null");
    }
    return CreateStream();
  }

  absl::StatusOr<std::unique_ptr<Event>> CreateEvent() override {
    return std::make_unique<Event>();
  }

  absl::StatusOr<std::unique_ptr<Module>> Load(
      absl::string_view binary, absl::Span<const std::string> names) override {
    return linker_.Link(binary, names);
  }

 private:
  absl::StatusOr<void*> AllocateOwn(size_t bytes) override {
    const std::lock_guard lock(locked_.mutex);
    return static_cast<void*>(locked_.machine.memory.Allocate(bytes));
  }

  void FreeOwn(void* data) override {
    const std::lock_guard lock(locked_.mutex);
    locked_.machine.memory.Free(data);
  }

  ObjectLinker linker_;
  LockedMachine locked_;
  SimStream default_stream_{*this, locked_};
};

}  // namespace

const SimProfile* FindSimProfile(absl::string_view name) {
  for (const SimProfile& profile : kSimProfiles) {
    if (profile.name == name) return &profile;
  }
  return nullptr;
}

std::unique_ptr<Device> MakeSimDevice(const SimProfile& profile,
                                      const Callbacks& callbacks) {
  return std::make_unique<SimDevice>(profile, callbacks);
}

}  // namespace sj
