// GpuDriver over AMD's HIP runtime.

#include <dlfcn.h>
#include <hip/hip_runtime_api.h>
#include <link.h>
#if HIP_VERSION_MAJOR >= 6
#include <hip/hip_deprecated.h>
#endif

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "runtime/gpu/driver.h"

namespace sj {
namespace {

// The library keeps a symbol's old versions. Only those of release 5 are used,
// so the release of these headers does not matter.
constexpr int kOldestHipRelease = 5;
constexpr int kNewestHipRelease = std::max(7, HIP_VERSION_MAJOR);

#if HIP_VERSION_MAJOR < 6
using HipProperties = hipDeviceProp_t;
#else
using HipProperties = hipDeviceProp_tR0000;
#endif

// Each with the version of its symbol.
#define SJ_HIP_FUNCTIONS(X)           \
  X(EventCreateWithFlags, "hip_4.2")  \
  X(EventDestroy, "hip_4.2")          \
  X(EventRecord, "hip_4.2")           \
  X(Free, "hip_4.2")                  \
  X(GetDevice, "hip_4.2")             \
  X(GetDeviceCount, "hip_4.2")        \
  X(GetErrorName, "hip_4.2")          \
  X(GetLastError, "hip_4.2")          \
  X(GetStreamDeviceId, "hip_4.2")     \
  X(MemcpyAsync, "hip_4.2")           \
  X(MemsetAsync, "hip_4.2")           \
  X(ModuleGetFunction, "hip_4.2")     \
  X(ModuleLaunchKernel, "hip_4.2")    \
  X(ModuleLoadData, "hip_4.2")        \
  X(ModuleUnload, "hip_4.2")          \
  X(SetDevice, "hip_4.2")             \
  X(StreamCreateWithFlags, "hip_4.2") \
  X(StreamDestroy, "hip_4.2")         \
  X(StreamIsCapturing, "hip_4.3")     \
  X(StreamQuery, "hip_4.2")           \
  X(StreamSynchronize, "hip_4.2")     \
  X(StreamWaitEvent, "hip_4.2")       \
  X(ThreadExchangeStreamCaptureMode, "hip_5.0")

template <typename Pointer>
struct HipFunction {
  absl::Status Find(void* library) {
    call = reinterpret_cast<Pointer>(dlvsym(library, name, version));
    if (call != nullptr) return absl::OkStatus();
    return Error(kDeviceError, "libamdhip64 lacks ", name, "@", version);
  }

  const char* name;
  const char* version;
  Pointer call = nullptr;
};

struct HipApi {
// NOLINTBEGIN(bugprone-macro-parentheses): `name` is being declared.
#define SJ_DECLARE(name, version) \
  HipFunction<decltype(&hip##name)> name = {"hip" #name, version};
  // NOLINTEND(bugprone-macro-parentheses)
  SJ_HIP_FUNCTIONS(SJ_DECLARE)
#undef SJ_DECLARE

  // The header overloads this one.
  HipFunction<hipError_t (*)(void**, size_t)> Malloc = {"hipMalloc", "hip_4.2"};

  // Only recent releases have this one, and any version of it will do.
  using Id = unsigned long long;  // NOLINT(google-runtime-int)
  HipFunction<hipError_t (*)(hipStream_t, Id*)> StreamGetId = {"hipStreamGetId",
                                                               ""};

  // From release 6, the header gives this name to another symbol.
  HipFunction<hipError_t (*)(HipProperties*, int)> GetProperties = {
      "hipGetDeviceProperties", "hip_4.2"};
};

hipStream_t AsStream(void* stream) { return static_cast<hipStream_t>(stream); }
hipEvent_t AsEvent(void* event) { return static_cast<hipEvent_t>(event); }

class HipDriver final : public GpuDriver {
 public:
  explicit HipDriver(const HipApi& api) : api_(api) {}

  // Any call starts the runtime.
  absl::StatusOr<int> Start() override {
    int count = 0;
    const hipError_t result = Try(api_.GetDeviceCount, &count);
    if (result == hipErrorNoDevice) return 0;
    SJ_RETURN_IF_ERROR(Check(api_.GetDeviceCount.name, result));
    return count;
  }

  absl::StatusOr<GpuProperties> Open(int index) override {
    HipProperties device = {};
    SJ_RETURN_IF_ERROR(Call(api_.GetProperties, &device, index));
    index_ = index;
    // A grid's size is counted in threads, in 32 bits.
    constexpr int64_t kMaxBlocks =
        std::numeric_limits<uint32_t>::max() / kMaxGpuBlockThreads;
    // As in "gfx90a:sramecc+:xnack-". Code that names no feature runs with any.
    const size_t length = std::strcspn(device.gcnArchName, ":");
    return GpuProperties{
        .model = device.name,
        .architecture = std::string(device.gcnArchName, length),
        .warp_size = device.warpSize,
        .multiprocessors = device.multiProcessorCount,
        .max_blocks = std::min<int64_t>(
            static_cast<uint32_t>(device.maxGridSize[0]), kMaxBlocks)};
  }

  // A device's context lasts as long as the process.
  void Close() override {}

  absl::Status Enter(Previous& previous) override {
    SJ_RETURN_IF_ERROR(Call(api_.GetDevice, &previous.device));
    if (previous.device == index_) return absl::OkStatus();
    previous.switched = true;
    return Call(api_.SetDevice, index_);
  }

  void Leave(Previous previous) override {
    Call(api_.SetDevice, previous.device).IgnoreError();
  }

  int RelaxCaptureMode() override {
    return ExchangeCaptureMode(hipStreamCaptureModeRelaxed);
  }
  void RestoreCaptureMode(int mode) override {
    ExchangeCaptureMode(static_cast<hipStreamCaptureMode>(mode));
  }

  absl::Status Allocate(size_t bytes, void*& data) override {
    return Call(api_.Malloc, &data, bytes);
  }
  void Free(void* data) override { Call(api_.Free, data).IgnoreError(); }

  absl::Status LoadModule(const void* image, void*& module) override {
    return Create<hipModule_t>(api_.ModuleLoadData, module, image);
  }
  absl::Status FindFunction(void* module, const char* name,
                            void*& function) override {
    return Create<hipFunction_t>(api_.ModuleGetFunction, function,
                                 static_cast<hipModule_t>(module), name);
  }
  void UnloadModule(void* module) override {
    Call(api_.ModuleUnload, static_cast<hipModule_t>(module)).IgnoreError();
  }

  absl::Status CreateStream(void*& stream) override {
    return Create<hipStream_t>(api_.StreamCreateWithFlags, stream,
                               hipStreamNonBlocking);
  }
  void DestroyStream(void* stream) override {
    Call(api_.StreamDestroy, AsStream(stream)).IgnoreError();
  }

  absl::StatusOr<bool> OwnsStream(void* stream) override {
    // The null, legacy and per-thread streams are those of the current device.
    constexpr uintptr_t kLastSpecialStream = 2;
    return reinterpret_cast<uintptr_t>(stream) <= kLastSpecialStream ||
           api_.GetStreamDeviceId.call(AsStream(stream)) == index_;
  }

  std::optional<uint64_t> StreamId(void* stream) override {
    HipApi::Id id = 0;
    if (api_.StreamGetId.call == nullptr ||
        Try(api_.StreamGetId, AsStream(stream), &id) != hipSuccess) {
      return std::nullopt;
    }
    return id;
  }

  bool IsCapturing(void* stream) override {
    hipStreamCaptureStatus status = hipStreamCaptureStatusNone;
    const hipError_t result =
        Try(api_.StreamIsCapturing, AsStream(stream), &status);
    return result == hipSuccess ? status != hipStreamCaptureStatusNone
                                : result == hipErrorStreamCaptureImplicit;
  }

  absl::StatusOr<bool> IsIdle(void* stream) override {
    const hipError_t result = Try(api_.StreamQuery, AsStream(stream));
    if (result == hipErrorNotReady) return false;
    SJ_RETURN_IF_ERROR(Check(api_.StreamQuery.name, result));
    return true;
  }

  absl::Status Synchronize(void* stream) override {
    return Call(api_.StreamSynchronize, AsStream(stream));
  }

  absl::Status Copy(void* stream, void* to, const void* from,
                    size_t bytes) override {
    return Call(api_.MemcpyAsync, to, from, bytes, hipMemcpyDefault,
                AsStream(stream));
  }

  absl::Status Fill(void* stream, void* to, uint8_t byte,
                    size_t bytes) override {
    return Call(api_.MemsetAsync, to, byte, bytes, AsStream(stream));
  }

  absl::Status Launch(void* stream, void* function, Geometry geometry,
                      absl::Span<const std::byte> args) override {
    size_t size = args.size();
    std::array<void*, 5> extra = {
        HIP_LAUNCH_PARAM_BUFFER_POINTER, const_cast<std::byte*>(args.data()),
        HIP_LAUNCH_PARAM_BUFFER_SIZE, &size, HIP_LAUNCH_PARAM_END};
    return Call(api_.ModuleLaunchKernel, static_cast<hipFunction_t>(function),
                geometry.blocks, 1, 1, geometry.threads, 1, 1,
                geometry.shared_bytes, AsStream(stream), nullptr, extra.data());
  }

  absl::Status CreateEvent(void*& event) override {
    return Create<hipEvent_t>(api_.EventCreateWithFlags, event,
                              hipEventDisableTiming);
  }
  void DestroyEvent(void* event) override {
    Call(api_.EventDestroy, AsEvent(event)).IgnoreError();
  }
  absl::Status Record(void* stream, void* event) override {
    return Call(api_.EventRecord, AsEvent(event), AsStream(stream));
  }
  absl::Status Wait(void* stream, void* event) override {
    return Call(api_.StreamWaitEvent, AsStream(stream), AsEvent(event), 0);
  }

 private:
  // The runtime remembers a thread's last error, and the host program would
  // take ours for one of its own.
  template <typename Function, typename... Args>
  hipError_t Try(const Function& function, Args... args) const {
    const hipError_t result = function.call(args...);
    if (result != hipSuccess) static_cast<void>(api_.GetLastError.call());
    return result;
  }

  absl::Status Check(const char* function, hipError_t result) const {
    if (result == hipSuccess) [[likely]] {
      return absl::OkStatus();
    }
    return Error(result == hipErrorOutOfMemory ? kMemoryError : kDeviceError,
                 function, ": ", api_.GetErrorName.call(result));
  }

  template <typename Function, typename... Args>
  absl::Status Call(const Function& function, Args... args) const {
    return Check(function.name, Try(function, args...));
  }

  // For a function whose first argument receives a new handle.
  template <typename Handle, typename Function, typename... Args>
  absl::Status Create(const Function& function, void*& result,
                      Args... args) const {
    Handle handle = nullptr;
    SJ_RETURN_IF_ERROR(Call(function, &handle, args...));
    result = handle;
    return absl::OkStatus();
  }

  hipStreamCaptureMode ExchangeCaptureMode(hipStreamCaptureMode mode) const {
    return Try(api_.ThreadExchangeStreamCaptureMode, &mode) == hipSuccess
               ? mode
               : hipStreamCaptureModeGlobal;
  }

  const HipApi api_;
  int index_ = 0;
};

// The path of the runtime that the host program has loaded, if it has.
std::string LoadedHipLibrary() {
  const char* path = "";
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t /*size*/, void* found) {
        if (!absl::StartsWith(basename(library->dlpi_name), "libamdhip64"))
          return 0;
        *static_cast<const char**>(found) = library->dlpi_name;
        return 1;
      },
      static_cast<void*>(&path));
  return path;
}

// The host's streams and memory would mean nothing to another runtime.
absl::StatusOr<void*> OpenHipLibrary() {
  std::vector<std::string> names = {LoadedHipLibrary()};
  if (names.front().empty()) {
    names.clear();
    for (int release = kNewestHipRelease; release >= kOldestHipRelease;
         --release) {
      names.push_back(absl::StrCat("libamdhip64.so.", release));
    }
  }
  std::string reason;
  for (const std::string& name : names) {
    void* const library = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (library != nullptr) return library;
    absl::StrAppend(&reason, "; ", dlerror());
  }
  return Error(kDeviceError, "AMD's HIP runtime cannot be loaded", reason);
}

}  // namespace

absl::StatusOr<std::unique_ptr<GpuDriver>> LoadHipDriver() {
  SJ_ASSIGN_OR_RETURN(void* const library, OpenHipLibrary());
  HipApi api;
#define SJ_FIND(name, version) SJ_RETURN_IF_ERROR(api.name.Find(library));
  SJ_HIP_FUNCTIONS(SJ_FIND)
#undef SJ_FIND
  SJ_RETURN_IF_ERROR(api.Malloc.Find(library));
  SJ_RETURN_IF_ERROR(api.GetProperties.Find(library));
  api.StreamGetId.call = reinterpret_cast<decltype(api.StreamGetId.call)>(
      dlsym(library, api.StreamGetId.name));
  return std::make_unique<HipDriver>(api);
}

}  // namespace sj
