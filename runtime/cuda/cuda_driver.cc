// GpuDriver over NVIDIA's driver API.

#include <cuda.h>
#include <cudaTypedefs.h>
#include <dlfcn.h>

#include <array>
#include <utility>

#include "runtime/gpu/driver.h"

namespace sj {
namespace {

// Each with the release that gave it the signature we call it by. That picks
// both its type here and its address in the driver, so the two cannot disagree.
#define SJ_CUDA_FUNCTIONS(X)        \
  X(CtxGetCurrent, 4000)            \
  X(CtxPopCurrent, 4000)            \
  X(CtxPushCurrent, 4000)           \
  X(DeviceGet, 2000)                \
  X(DeviceGetAttribute, 2000)       \
  X(DeviceGetCount, 2000)           \
  X(DeviceGetName, 2000)            \
  X(DevicePrimaryCtxRelease, 11000) \
  X(DevicePrimaryCtxRetain, 7000)   \
  X(DriverGetVersion, 2020)         \
  X(EventCreate, 2000)              \
  X(EventDestroy, 4000)             \
  X(EventRecord, 2000)              \
  X(GetErrorName, 6000)             \
  X(GetErrorString, 6000)           \
  X(Init, 2000)                     \
  X(LaunchKernel, 4000)             \
  X(MemAlloc, 3020)                 \
  X(MemFree, 3020)                  \
  X(MemcpyAsync, 4000)              \
  X(MemsetD8Async, 3020)            \
  X(ModuleGetFunction, 2000)        \
  X(ModuleLoadData, 2000)           \
  X(ModuleUnload, 2000)             \
  X(StreamCreate, 2000)             \
  X(StreamDestroy, 4000)            \
  X(StreamGetCtx, 9020)             \
  X(StreamGetId, 12000)             \
  X(StreamIsCapturing, 10000)       \
  X(StreamQuery, 2000)              \
  X(StreamSynchronize, 2000)        \
  X(StreamWaitEvent, 3020)          \
  X(ThreadExchangeStreamCaptureMode, 10010)

template <typename Pointer>
struct CudaFunction {
  absl::Status Find(PFN_cuGetProcAddress_v12000 get_address) {
    void* address = nullptr;
    const CUresult result = get_address(
        name, &address, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, nullptr);
    if (result == CUDA_ERROR_STUB_LIBRARY) {
      return Error(kDeviceError,
                   "libcuda.so.1 is the toolkit's stub, not NVIDIA's driver");
    }
    // A missing function is a success with no address.
    if (result != CUDA_SUCCESS || address == nullptr) {
      return Error(kDeviceError, "libcuda.so.1 lacks ", name);
    }
    call = reinterpret_cast<Pointer>(address);
    return absl::OkStatus();
  }

  const char* name;
  int version;
  Pointer call = nullptr;
};

struct CudaApi {
// NOLINTBEGIN(bugprone-macro-parentheses): `name` is being declared.
#define SJ_DECLARE(name, version) \
  CudaFunction<PFN_cu##name##_v##version> name = {"cu" #name, version};
  // NOLINTEND(bugprone-macro-parentheses)
  SJ_CUDA_FUNCTIONS(SJ_DECLARE)
#undef SJ_DECLARE
};

CUdeviceptr Address(const void* data) {
  return reinterpret_cast<CUdeviceptr>(data);
}
CUstream AsStream(void* stream) { return static_cast<CUstream>(stream); }
CUevent AsEvent(void* event) { return static_cast<CUevent>(event); }

class CudaDriver final : public GpuDriver {
 public:
  explicit CudaDriver(const CudaApi& api) : api_(api) {}

  absl::StatusOr<int> Start() override {
    const CUresult result = api_.Init.call(0);
    if (result == CUDA_ERROR_NO_DEVICE) return 0;
    SJ_RETURN_IF_ERROR(Check(api_.Init.name, result));
    int count = 0;
    SJ_RETURN_IF_ERROR(Call(api_.DeviceGetCount, &count));
    return count;
  }

  absl::StatusOr<GpuProperties> Open(int index) override {
    SJ_RETURN_IF_ERROR(Call(api_.DeviceGet, &device_, index));
    std::array<char, 256> model = {};
    SJ_RETURN_IF_ERROR(
        Call(api_.DeviceGetName, model.data(), model.size() - 1, device_));
    GpuProperties properties = {.model = model.data()};
    int major = 0;
    int minor = 0;
    int max_blocks = 0;
    for (const auto& [attribute, value] :
         {std::pair(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &major),
          {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &minor},
          {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, &max_blocks},
          {CU_DEVICE_ATTRIBUTE_WARP_SIZE, &properties.warp_size},
          {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
           &properties.multiprocessors}}) {
      SJ_RETURN_IF_ERROR(
          Call(api_.DeviceGetAttribute, value, attribute, device_));
    }
    properties.architecture = absl::StrCat("sm_", major, minor);
    // Kernels take their arguments as __grid_constant__.
    if (major < 7) {
      return Error(kDeviceError, properties.model, " is ",
                   properties.architecture,
                   ", and the oldest GPU that is supported is sm_70 (Volta)");
    }
    int version = 0;
    SJ_RETURN_IF_ERROR(Call(api_.DriverGetVersion, &version));
    properties.driver_release = release_ = version / 1000;
    properties.max_blocks = max_blocks;
    SJ_RETURN_IF_ERROR(Call(api_.DevicePrimaryCtxRetain, &context_, device_));
    return properties;
  }

  void Close() override { api_.DevicePrimaryCtxRelease.call(device_); }

  absl::Status Enter(Previous& previous) override {
    CUcontext current = nullptr;
    SJ_RETURN_IF_ERROR(Call(api_.CtxGetCurrent, &current));
    if (current == context_) return absl::OkStatus();
    previous.switched = true;
    return Call(api_.CtxPushCurrent, context_);
  }

  void Leave(Previous /*previous*/) override {
    CUcontext ours = nullptr;
    api_.CtxPopCurrent.call(&ours);
  }

  int RelaxCaptureMode() override {
    return ExchangeCaptureMode(CU_STREAM_CAPTURE_MODE_RELAXED);
  }
  void RestoreCaptureMode(int mode) override {
    ExchangeCaptureMode(static_cast<CUstreamCaptureMode>(mode));
  }

  absl::Status Allocate(size_t bytes, void*& data) override {
    CUdeviceptr address = 0;
    SJ_RETURN_IF_ERROR(Call(api_.MemAlloc, &address, bytes));
    data = reinterpret_cast<void*>(address);
    return absl::OkStatus();
  }
  void Free(void* data) override { api_.MemFree.call(Address(data)); }

  absl::Status LoadModule(const void* image, void*& module) override {
    absl::Status status = Create<CUmodule>(api_.ModuleLoadData, module, image);
    if (status.code() != kDeviceError) return status;
    // As from a bundle, whose compiler was not chosen for this driver.
    return Error(kDeviceError, status.message(), "; this driver is for CUDA ",
                 release_, ", and loads nothing that a later NVRTC has built");
  }
  absl::Status FindFunction(void* module, const char* name,
                            void*& function) override {
    return Create<CUfunction>(api_.ModuleGetFunction, function,
                              static_cast<CUmodule>(module), name);
  }
  void UnloadModule(void* module) override {
    api_.ModuleUnload.call(static_cast<CUmodule>(module));
  }

  absl::Status CreateStream(void*& stream) override {
    return Create<CUstream>(api_.StreamCreate, stream, CU_STREAM_NON_BLOCKING);
  }
  void DestroyStream(void* stream) override {
    api_.StreamDestroy.call(AsStream(stream));
  }

  absl::StatusOr<bool> OwnsStream(void* stream) override {
    CUcontext context = nullptr;
    SJ_RETURN_IF_ERROR(Call(api_.StreamGetCtx, AsStream(stream), &context));
    return context == context_;
  }

  std::optional<uint64_t> StreamId(void* stream) override {
    unsigned long long id = 0;  // NOLINT(google-runtime-int)
    if (api_.StreamGetId.call(AsStream(stream), &id) != CUDA_SUCCESS) {
      return std::nullopt;
    }
    return id;
  }

  bool IsCapturing(void* stream) override {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    const CUresult result =
        api_.StreamIsCapturing.call(AsStream(stream), &status);
    return result == CUDA_SUCCESS
               ? status != CU_STREAM_CAPTURE_STATUS_NONE
               : result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
  }

  absl::StatusOr<bool> IsIdle(void* stream) override {
    const CUresult result = api_.StreamQuery.call(AsStream(stream));
    if (result == CUDA_ERROR_NOT_READY) return false;
    SJ_RETURN_IF_ERROR(Check(api_.StreamQuery.name, result));
    return true;
  }

  absl::Status Synchronize(void* stream) override {
    return Call(api_.StreamSynchronize, AsStream(stream));
  }

  absl::Status Copy(void* stream, void* to, const void* from,
                    size_t bytes) override {
    return Call(api_.MemcpyAsync, Address(to), Address(from), bytes,
                AsStream(stream));
  }

  absl::Status Fill(void* stream, void* to, uint8_t byte,
                    size_t bytes) override {
    return Call(api_.MemsetD8Async, Address(to), byte, bytes, AsStream(stream));
  }

  absl::Status Launch(void* stream, void* function, Geometry geometry,
                      absl::Span<const std::byte> args) override {
    size_t size = args.size();
    std::array<void*, 5> extra = {
        CU_LAUNCH_PARAM_BUFFER_POINTER, const_cast<std::byte*>(args.data()),
        CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
    return Call(api_.LaunchKernel, static_cast<CUfunction>(function),
                geometry.blocks, 1, 1, geometry.threads, 1, 1,
                geometry.shared_bytes, AsStream(stream), nullptr, extra.data());
  }

  absl::Status CreateEvent(void*& event) override {
    return Create<CUevent>(api_.EventCreate, event, CU_EVENT_DISABLE_TIMING);
  }
  void DestroyEvent(void* event) override {
    api_.EventDestroy.call(AsEvent(event));
  }
  absl::Status Record(void* stream, void* event) override {
    return Call(api_.EventRecord, AsEvent(event), AsStream(stream));
  }
  absl::Status Wait(void* stream, void* event) override {
    return Call(api_.StreamWaitEvent, AsStream(stream), AsEvent(event), 0);
  }

 private:
  absl::Status Check(const char* function, CUresult result) const {
    if (result == CUDA_SUCCESS) [[likely]] {
      return absl::OkStatus();
    }
    const char* name = nullptr;
    const char* meaning = nullptr;
    api_.GetErrorName.call(result, &name);
    api_.GetErrorString.call(result, &meaning);
    if (name == nullptr || meaning == nullptr) {
      return Error(kDeviceError, function, ": error ", result);
    }
    return Error(
        result == CUDA_ERROR_OUT_OF_MEMORY ? kMemoryError : kDeviceError,
        function, ": ", name, " (", meaning, ")");
  }

  template <typename Function, typename... Args>
  absl::Status Call(const Function& function, Args... args) const {
    return Check(function.name, function.call(args...));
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

  CUstreamCaptureMode ExchangeCaptureMode(CUstreamCaptureMode mode) const {
    const CUresult result = api_.ThreadExchangeStreamCaptureMode.call(&mode);
    return result == CUDA_SUCCESS ? mode : CU_STREAM_CAPTURE_MODE_GLOBAL;
  }

  const CudaApi api_;
  int release_ = 0;
  CUdevice device_ = 0;
  CUcontext context_ = nullptr;
};

}  // namespace

absl::StatusOr<std::unique_ptr<GpuDriver>> LoadCudaDriver() {
  void* const library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    return Error(kDeviceError, "NVIDIA's driver cannot be loaded: ", dlerror());
  }
  const auto get_address = reinterpret_cast<PFN_cuGetProcAddress_v12000>(
      dlsym(library, "cuGetProcAddress_v2"));
  if (get_address == nullptr) {
    return Error(kDeviceError,
                 "NVIDIA's driver is too old; it must be for CUDA 12 or later");
  }
  CudaApi api;
#define SJ_FIND(name, version) SJ_RETURN_IF_ERROR(api.name.Find(get_address));
  SJ_CUDA_FUNCTIONS(SJ_FIND)
#undef SJ_FIND
  return std::make_unique<CudaDriver>(api);
}

}  // namespace sj
