#include "runtime/gpu/gpu_device.h"

#include <algorithm>
#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "runtime/gpu/driver.h"
#include "runtime/gpu/driver_access.h"
#include "runtime/gpu/gpu_stream.h"

namespace sj {
namespace {

struct GpuVendor {
  const char* name;
  int32_t dlpack_type;
  absl::StatusOr<std::unique_ptr<GpuDriver>> (*load)();
  DriverLifetime lifetime;
};

GpuVendor& VendorOf(Backend backend) {
  static constinit GpuVendor cuda = {"cuda", 2, LoadCudaDriver};
  static constinit GpuVendor hip = {"hip", 10, LoadHipDriver};
  return backend == Backend::kCuda ? cuda : hip;
}

// A module in the driver, and what must live as long as it does.
class LoadedImage {
 public:
  LoadedImage(Releaser& releaser, absl::string_view binary)
      : releaser_(releaser),
        image_(std::make_shared<const std::string>(binary)) {}
  LoadedImage(const LoadedImage&) = delete;
  LoadedImage& operator=(const LoadedImage&) = delete;
  ~LoadedImage() {
    if (module_ == nullptr) return;
    releaser_.AfterQueuedWork(
        [module = module_, image = image_](GpuDriver& driver) {
          driver.UnloadModule(module);
        });
  }

  absl::Status Load(GpuDriver& driver) {
    return driver.LoadModule(image_->c_str(), module_);
  }

  // Returns a Kernel::handle.
  absl::StatusOr<void*> Find(GpuDriver& driver, const char* name) {
    GpuFunction& function = functions_.emplace_back(GpuFunction{nullptr, name});
    SJ_RETURN_IF_ERROR(
        Annotate(name, driver.FindFunction(module_, name, function.native)));
    return &function;
  }

 private:
  Releaser& releaser_;
  std::shared_ptr<const std::string> image_;
  void* module_ = nullptr;
  std::deque<GpuFunction> functions_;
};

class GpuModule final : public Module {
 public:
  GpuModule(absl::Span<const std::string> names,
            absl::Span<void* const> handles, std::unique_ptr<LoadedImage> image)
      : Module(names, handles), image_(std::move(image)) {}

 private:
  std::unique_ptr<LoadedImage> image_;
};

class GpuDevice final : public Device {
 public:
  // Takes a driver that is open. Init must succeed before any other use.
  GpuDevice(DeviceInfo info, const Callbacks& callbacks,
            std::unique_ptr<GpuDriver> driver, const DriverLifetime& lifetime)
      : Device(std::move(info), callbacks),
        driver_(std::move(driver)),
        lifetime_(lifetime) {}

  ~GpuDevice() override {
    default_stream_.reset();
    releaser_.Close();
    record_slabs_.clear();
    if (lifetime_.Check().ok()) driver_->Close();
  }

  absl::Status Init() {
    SJ_ASSIGN_OR_RETURN(default_stream_, WrapStream(nullptr));
    return absl::OkStatus();
  }

  Stream& default_stream() override { return *default_stream_; }

  absl::StatusOr<std::unique_ptr<Stream>> CreateStream() override {
    std::unique_ptr<GpuStream> stream;
    const auto make = [&](GpuDriver& driver) {
      void* handle = nullptr;
      SJ_RETURN_IF_ERROR(driver.CreateStream(handle));
      absl::Cleanup destroy = [&] { driver.DestroyStream(handle); };
      SJ_ASSIGN_OR_RETURN(
          stream, MakeStream(driver, handle, GpuStream::Ownership::kOwned));
      std::move(destroy).Cancel();
      return stream->StartAfresh();
    };
    SJ_RETURN_IF_ERROR(access_.Perform(make));
    return stream;
  }

  absl::StatusOr<std::unique_ptr<Stream>> WrapStream(void* native) override {
    // Both vendors' per-thread stream. Its users would share scratch memory.
    if (reinterpret_cast<uintptr_t>(native) == 2) {
      return Error(kValueError,
                   "the per-thread default stream is another stream in each "
                   "thread, and cannot be wrapped");
    }
    std::unique_ptr<GpuStream> stream;
    const auto make = [&](GpuDriver& driver) {
      SJ_ASSIGN_OR_RETURN(const bool ours, driver.OwnsStream(native));
      if (!ours) {
        return Error(kValueError,
                     "the stream belongs to another device or context than "
                     "the primary context of ",
                     info().name);
      }
      SJ_ASSIGN_OR_RETURN(
          stream, MakeStream(driver, native, GpuStream::Ownership::kBorrowed));
      return absl::OkStatus();
    };
    SJ_RETURN_IF_ERROR(access_.Perform(make));
    return stream;
  }

  absl::StatusOr<std::unique_ptr<Event>> CreateEvent() override {
    void* handle = nullptr;
    SJ_RETURN_IF_ERROR(access_.Perform(
        [&](GpuDriver& driver) { return driver.CreateEvent(handle); }));
    return std::make_unique<GpuEvent>(access_, handle);
  }

  absl::StatusOr<std::unique_ptr<Module>> Load(
      absl::string_view binary, absl::Span<const std::string> names) override {
    auto image = std::make_unique<LoadedImage>(releaser_, binary);
    std::vector<void*> handles;
    const auto make = [&](GpuDriver& driver) {
      SJ_RETURN_IF_ERROR(image->Load(driver));
      for (const std::string& name : names) {
        SJ_ASSIGN_OR_RETURN(handles.emplace_back(),
                            image->Find(driver, Intern(name)));
      }
      return absl::OkStatus();
    };
    SJ_RETURN_IF_ERROR(access_.Perform(make));
    return std::make_unique<GpuModule>(names, handles, std::move(image));
  }

 private:
  // Fault records are made ahead of need, so that wrapping a stream that is
  // being captured allocates nothing.
  static constexpr size_t kRecordsPerSlab = 1024;

  absl::StatusOr<void*> AllocateOwn(size_t bytes) override {
    void* data = nullptr;
    SJ_RETURN_IF_ERROR(access_.Perform([&](GpuDriver& driver) {
      return driver.Allocate(std::max<size_t>(bytes, 1), data);
    }));
    return data;
  }

  void FreeOwn(void* data) override {
    releaser_.AfterQueuedWork([data](GpuDriver& driver) { driver.Free(data); });
  }

  const char* Intern(const std::string& name) {
    const std::lock_guard lock(mutex_);
    return kernel_names_.insert(name).first->c_str();
  }

  absl::StatusOr<std::unique_ptr<GpuStream>> MakeStream(
      GpuDriver& driver, void* handle, GpuStream::Ownership ownership) {
    const std::lock_guard lock(mutex_);
    auto found = streams_.find(handle);
    if (found == streams_.end()) {
      const size_t index = streams_.size();
      if (index == record_slabs_.size() * kRecordsPerSlab) {
        SJ_RETURN_IF_ERROR(AddRecordSlab(driver));
      }
      found = streams_.try_emplace(handle).first;
      found->second.handle = handle;
      found->second.fault_record =
          reinterpret_cast<kernel::Fault*>(record_slabs_.back().data()) +
          index % kRecordsPerSlab;
    }
    NativeStream& native = found->second;
    // A report that a destroyed stream left unread is not for the next one that
    // gets its handle. The null stream is never destroyed.
    const std::optional<uint64_t> id =
        handle == nullptr || driver.IsCapturing(handle)
            ? std::nullopt
            : driver.StreamId(handle);
    auto stream = std::make_unique<GpuStream>(*this, access_, native, releaser_,
                                              ownership);
    if (ownership == GpuStream::Ownership::kBorrowed && id && native.id &&
        id != native.id) {
      SJ_RETURN_IF_ERROR(stream->StartAfresh());
    }
    native.id = id;
    return stream;
  }

  // Zeroes it on a stream of its own, which is neither busy nor being captured.
  absl::Status AddRecordSlab(GpuDriver& driver) {
    SJ_ASSIGN_OR_RETURN(Buffer slab,
                        Allocate(kRecordsPerSlab * sizeof(kernel::Fault)));
    void* stream = nullptr;
    SJ_RETURN_IF_ERROR(driver.CreateStream(stream));
    const absl::Cleanup destroy = [&] { driver.DestroyStream(stream); };
    Releaser::Source source(releaser_, stream);
    SJ_RETURN_IF_ERROR(driver.Fill(stream, slab.data(), 0, slab.size()));
    source.NoteWork();
    SJ_RETURN_IF_ERROR(driver.Synchronize(stream));
    source.Settle(source.queued());
    record_slabs_.push_back(std::move(slab));
    return absl::OkStatus();
  }

  const std::unique_ptr<GpuDriver> driver_;
  const DriverLifetime& lifetime_;
  const DriverAccess access_{*driver_, lifetime_};
  Releaser releaser_{access_};

  // Taken only inside `access_`, and so never in a forked child.
  std::mutex mutex_;
  std::set<std::string> kernel_names_;
  std::vector<Buffer> record_slabs_;
  std::map<void*, NativeStream> streams_;

  std::unique_ptr<Stream> default_stream_;
};

struct StartedDriver {
  std::unique_ptr<GpuDriver> driver;
  int device_count = 0;
};

absl::StatusOr<StartedDriver> StartDriver(GpuVendor& vendor) {
  StartedDriver started;
  if (vendor.lifetime.claimed()) SJ_RETURN_IF_ERROR(vendor.lifetime.Check());
  SJ_ASSIGN_OR_RETURN(started.driver, vendor.load());
  SJ_RETURN_IF_ERROR(vendor.lifetime.Claim());
  SJ_ASSIGN_OR_RETURN(started.device_count, started.driver->Start());
  return started;
}

absl::StatusOr<DeviceInfo> DescribeGpu(const GpuVendor& vendor, int index,
                                       const GpuProperties& properties) {
  SJ_ASSIGN_OR_RETURN(
      Target target,
      ParseTarget(absl::StrCat(vendor.name, ":", properties.architecture)));
  target.warp_size = properties.warp_size;
  target.driver_release = properties.driver_release;
  return DeviceInfo{.name = absl::StrCat(vendor.name, ":", index),
                    .description = absl::StrCat(
                        properties.model, ", ", properties.architecture, ", ",
                        properties.multiprocessors, " multiprocessors"),
                    .target = std::move(target),
                    .location = {vendor.dlpack_type, index},
                    .concurrency = properties.multiprocessors,
                    .max_blocks = properties.max_blocks};
}

}  // namespace

absl::StatusOr<int> CountGpus(Backend backend) {
  SJ_ASSIGN_OR_RETURN(const StartedDriver started,
                      StartDriver(VendorOf(backend)));
  return started.device_count;
}

absl::StatusOr<std::unique_ptr<Device>> OpenGpu(Backend backend, int index,
                                                const Callbacks& callbacks) {
  GpuVendor& vendor = VendorOf(backend);
  SJ_ASSIGN_OR_RETURN(StartedDriver started, StartDriver(vendor));
  if (started.device_count == 0) {
    return Error(kDeviceError, "the driver is installed, but finds no GPU");
  }
  if (index >= started.device_count) {
    return Error(kDeviceError, "there is no such GPU; the last is ",
                 vendor.name, ":", started.device_count - 1);
  }
  SJ_ASSIGN_OR_RETURN(const GpuProperties properties,
                      started.driver->Open(index));
  vendor.lifetime.WatchForExit();
  absl::StatusOr<DeviceInfo> info = DescribeGpu(vendor, index, properties);
  if (!info.ok()) {
    started.driver->Close();
    return Error(kDeviceError, info.status().message());
  }
  auto device = std::make_unique<GpuDevice>(
      *std::move(info), callbacks, std::move(started.driver), vendor.lifetime);
  SJ_RETURN_IF_ERROR(device->Init());
  return device;
}

}  // namespace sj
