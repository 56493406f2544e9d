// A double of libamdhip64. hip.map gives its symbols their versions.

#include <hip/hip_runtime_api.h>
#if HIP_VERSION_MAJOR >= 6
#include <hip/hip_deprecated.h>
#undef hipGetDeviceProperties
#undef hipDeviceProp_t
using hipDeviceProp_t = hipDeviceProp_tR0000;
#endif

#include <cstdio>
#include <utility>

#include "tests/gpu_devices/doubles/fake_gpu.h"

namespace {

fake::Gpu& Hip() { return fake::Gpu::Of(fake::Vendor::kHip); }

hipError_t Remember(fake::Result result) {
  if (result != fake::kSuccess) Hip().thread().last_error = result;
  return static_cast<hipError_t>(result);
}

template <typename Handle>
void** Out(Handle* handle) {
  return reinterpret_cast<void**>(handle);
}

// For a call that cannot fail by itself.
hipError_t Do(const char* name, const std::function<void()>& body) {
  return Remember(Hip().Call(name, fake::Kind::kFree, [&] {
    body();
    return fake::kSuccess;
  }));
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

const char* hipGetErrorName(hipError_t error) { return fake::NameOf(error); }
hipError_t hipGetLastError() {
  return static_cast<hipError_t>(
      std::exchange(Hip().thread().last_error, fake::kSuccess));
}

hipError_t hipGetDeviceCount(int* count) {
  *count = Hip().scene().device_count;
  return Remember(Hip().Init());
}
// As release 5 had it, which later ones still export.
extern "C" [[gnu::visibility("default")]] hipError_t hipGetDeviceProperties(
    hipDeviceProp_t* properties, int device) {
  return Do(__func__, [&] {
    *properties = {};
    std::snprintf(properties->name, sizeof(properties->name), "Fake %d",
                  device);
    std::snprintf(properties->gcnArchName, sizeof(properties->gcnArchName),
                  "%s", device == 0 ? "gfx90a:sramecc+:xnack-" : "gfx1030");
    properties->warpSize = device == 0 ? 64 : 32;
    properties->multiProcessorCount = 100 + device;
    properties->maxGridSize[0] = fake::kMaxGrid;
  });
}
hipError_t hipGetDevice(int* device) {
  return Do(__func__, [&] { *device = Hip().current()->device; });
}
hipError_t hipSetDevice(int device) {
  return Do(__func__,
            [&] { Hip().thread().contexts = {Hip().primary(device)}; });
}
hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode* mode) {
  return Do(__func__, [&] {
    *mode = static_cast<hipStreamCaptureMode>(
        std::exchange(Hip().thread().capture_mode, *mode));
  });
}

hipError_t hipMalloc(void** data, size_t bytes) {
  return Remember(Hip().Allocate(bytes, data));
}
hipError_t hipFree(void* data) { return Remember(Hip().Free(data)); }
hipError_t hipMemcpyAsync(void* to, const void* from, size_t bytes,
                          hipMemcpyKind kind, hipStream_t stream) {
  return Remember(kind == hipMemcpyDefault
                      ? Hip().Copy(stream, to, from, bytes)
                      : Hip().Violation("a copy that guesses its direction"));
}
hipError_t hipMemsetAsync(void* to, int byte, size_t bytes,
                          hipStream_t stream) {
  return Remember(Hip().Fill(stream, to, byte, bytes));
}

hipError_t hipModuleLoadData(hipModule_t* module, const void* image) {
  return Remember(Hip().LoadModule(image, Out(module)));
}
hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t module,
                                const char* name) {
  return Remember(Hip().FindFunction(module, name, Out(function)));
}
hipError_t hipModuleUnload(hipModule_t module) {
  return Remember(Hip().UnloadModule(module));
}
hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned grid_x,
                                 unsigned grid_y, unsigned grid_z,
                                 unsigned block_x, unsigned block_y,
                                 unsigned block_z, unsigned shared_bytes,
                                 hipStream_t stream, void** parameters,
                                 void** extra) {
  if (grid_y * grid_z * block_y * block_z != 1 || parameters != nullptr ||
      extra[0] != HIP_LAUNCH_PARAM_BUFFER_POINTER ||
      extra[2] != HIP_LAUNCH_PARAM_BUFFER_SIZE ||
      extra[4] != HIP_LAUNCH_PARAM_END) {
    return Remember(Hip().Violation("a malformed launch"));
  }
  return Remember(Hip().LaunchKernel(stream, function, grid_x, block_x,
                                     shared_bytes, extra[1],
                                     *static_cast<size_t*>(extra[3])));
}

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned flags) {
  return Remember(
      Hip().CreateStream(flags != hipStreamNonBlocking, Out(stream)));
}
hipError_t hipStreamDestroy(hipStream_t stream) {
  return Remember(Hip().DestroyStream(stream));
}
int hipGetStreamDeviceId(hipStream_t stream) {
  fake::Context* context = nullptr;
  return Hip().ContextOf(stream, &context) == fake::kSuccess ? context->device
                                                             : -1;
}
extern "C" [[gnu::visibility("default")]] hipError_t hipStreamGetId(
    hipStream_t stream, fake::Gpu::Id* id) {
  return Remember(Hip().IdOf(stream, id));
}
hipError_t hipStreamIsCapturing(hipStream_t stream,
                                hipStreamCaptureStatus* status) {
  bool capturing = false;
  const fake::Result result = Hip().IsCapturing(stream, &capturing);
  *status =
      capturing ? hipStreamCaptureStatusActive : hipStreamCaptureStatusNone;
  return Remember(result);
}
hipError_t hipStreamQuery(hipStream_t stream) {
  return Remember(Hip().Synchronize(stream, /*wait=*/false));
}
hipError_t hipStreamSynchronize(hipStream_t stream) {
  return Remember(Hip().Synchronize(stream, /*wait=*/true));
}
hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event,
                              unsigned /*flags*/) {
  return Remember(Hip().Wait(stream, event));
}

hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned /*flags*/) {
  return Remember(Hip().CreateEvent(Out(event)));
}
hipError_t hipEventDestroy(hipEvent_t event) {
  return Remember(Hip().DestroyEvent(event));
}
hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
  return Remember(Hip().Record(stream, event));
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
