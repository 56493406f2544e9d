// A double of libcuda.so.1. It exports only cuGetProcAddress, which serves each
// function only under a version that has the signature it was written for.

#include <cuda.h>
#include <cudaTypedefs.h>

#include <cstdio>
#include <map>
#include <string>
#include <utility>

#include "tests/gpu_devices/doubles/fake_gpu.h"

namespace fake {
namespace {

Gpu& Cuda() { return Gpu::Of(Vendor::kCuda); }
CUresult Cu(Result result) { return static_cast<CUresult>(result); }
void* At(CUdeviceptr address) { return reinterpret_cast<void*>(address); }

template <typename Handle>
void** Out(Handle* handle) {
  return reinterpret_cast<void**>(handle);
}

// For a call that needs no context and cannot fail by itself.
CUresult Do(const char* name, const std::function<void()>& body) {
  return Cu(Cuda().Call(name, Kind::kFree, [&] {
    body();
    return kSuccess;
  }));
}

CUresult Init(unsigned /*flags*/) { return Cu(Cuda().Init()); }

CUresult GetErrorName(CUresult error, const char** name) {
  *name = NameOf(error);
  return CUDA_SUCCESS;
}
CUresult GetErrorString(CUresult /*error*/, const char** meaning) {
  *meaning = "in words";
  return CUDA_SUCCESS;
}

CUresult DriverGetVersion(int* version) {
  return Do(__func__, [&] { *version = Cuda().scene().driver_version; });
}

CUresult DeviceGetCount(int* count) {
  return Do(__func__, [&] { *count = Cuda().scene().device_count; });
}
CUresult DeviceGet(CUdevice* device, int index) {
  return Do(__func__, [&] { *device = index; });
}
CUresult DeviceGetName(char* name, int length, CUdevice device) {
  return Do(__func__, [&] { std::snprintf(name, length, "Fake %d", device); });
}
CUresult DeviceGetAttribute(int* value, CUdevice_attribute attribute,
                            CUdevice device) {
  const int capability = device == 0 ? Cuda().scene().capability : 120;
  const std::map<CUdevice_attribute, int> values = {
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, capability / 10},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, capability % 10},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, kMaxGrid},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 100 + device},
      {CU_DEVICE_ATTRIBUTE_WARP_SIZE, 32}};
  return Do(__func__, [&] { *value = values.at(attribute); });
}

CUresult DevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return Do(__func__, [&] {
    ++Cuda().primary(device)->retains;
    *Out(context) = Cuda().primary(device);
  });
}
CUresult DevicePrimaryCtxRelease(CUdevice device) {
  return Do(__func__, [&] { --Cuda().primary(device)->retains; });
}
CUresult CtxGetCurrent(CUcontext* context) {
  return Do(__func__, [&] { *Out(context) = Cuda().current(); });
}
CUresult CtxPushCurrent(CUcontext context) {
  return Do(__func__, [&] {
    Cuda().thread().contexts.push_back(reinterpret_cast<Context*>(context));
  });
}
CUresult CtxPopCurrent(CUcontext* context) {
  return Do(__func__, [&] {
    *Out(context) = Cuda().current();
    Cuda().thread().contexts.pop_back();
  });
}
CUresult ThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  return Do(__func__, [&] {
    *mode = static_cast<CUstreamCaptureMode>(
        std::exchange(Cuda().thread().capture_mode, *mode));
  });
}

CUresult MemAlloc(CUdeviceptr* address, size_t bytes) {
  void* data = nullptr;
  const Result result = Cuda().Allocate(bytes, &data);
  *address = reinterpret_cast<CUdeviceptr>(data);
  return Cu(result);
}
CUresult MemFree(CUdeviceptr address) { return Cu(Cuda().Free(At(address))); }
CUresult MemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes,
                     CUstream stream) {
  return Cu(Cuda().Copy(stream, At(to), At(from), bytes));
}
CUresult MemsetD8Async(CUdeviceptr to, unsigned char byte, size_t bytes,
                       CUstream stream) {
  return Cu(Cuda().Fill(stream, At(to), byte, bytes));
}

CUresult ModuleLoadData(CUmodule* module, const void* image) {
  return Cu(Cuda().LoadModule(image, Out(module)));
}
CUresult ModuleGetFunction(CUfunction* function, CUmodule module,
                           const char* name) {
  return Cu(Cuda().FindFunction(module, name, Out(function)));
}
CUresult ModuleUnload(CUmodule module) {
  return Cu(Cuda().UnloadModule(module));
}
CUresult LaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                      unsigned grid_z, unsigned block_x, unsigned block_y,
                      unsigned block_z, unsigned shared_bytes, CUstream stream,
                      void** parameters, void** extra) {
  if (grid_y * grid_z * block_y * block_z != 1 || parameters != nullptr ||
      extra[0] != CU_LAUNCH_PARAM_BUFFER_POINTER ||
      extra[2] != CU_LAUNCH_PARAM_BUFFER_SIZE ||
      extra[4] != CU_LAUNCH_PARAM_END) {
    return Cu(Cuda().Violation("a malformed launch"));
  }
  return Cu(Cuda().LaunchKernel(stream, function, grid_x, block_x, shared_bytes,
                                extra[1], *static_cast<size_t*>(extra[3])));
}

CUresult StreamCreate(CUstream* stream, unsigned flags) {
  return Cu(Cuda().CreateStream(flags != CU_STREAM_NON_BLOCKING, Out(stream)));
}
CUresult StreamDestroy(CUstream stream) {
  return Cu(Cuda().DestroyStream(stream));
}
CUresult StreamGetCtx(CUstream stream, CUcontext* context) {
  return Cu(Cuda().ContextOf(stream, reinterpret_cast<Context**>(context)));
}
CUresult StreamGetId(CUstream stream, Gpu::Id* id) {
  return Cu(Cuda().IdOf(stream, id));
}
CUresult StreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  bool capturing = false;
  const Result result = Cuda().IsCapturing(stream, &capturing);
  *status = capturing ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                      : CU_STREAM_CAPTURE_STATUS_NONE;
  return Cu(result);
}
CUresult StreamQuery(CUstream stream) {
  return Cu(Cuda().Synchronize(stream, /*wait=*/false));
}
CUresult StreamSynchronize(CUstream stream) {
  return Cu(Cuda().Synchronize(stream, /*wait=*/true));
}
CUresult StreamWaitEvent(CUstream stream, CUevent event, unsigned /*flags*/) {
  return Cu(Cuda().Wait(stream, event));
}

CUresult EventCreate(CUevent* event, unsigned /*flags*/) {
  return Cu(Cuda().CreateEvent(Out(event)));
}
CUresult EventDestroy(CUevent event) { return Cu(Cuda().DestroyEvent(event)); }
CUresult EventRecord(CUevent event, CUstream stream) {
  return Cu(Cuda().Record(stream, event));
}

// The cast checks the signature against the header's for that version.
#define SJ_SERVE(name, version) \
  {{"cu" #name, version},       \
   reinterpret_cast<void*>(static_cast<PFN_cu##name##_v##version>(name))}

void* AddressOf(const std::string& name, int version) {
  const std::map<std::pair<std::string, int>, void*> functions = {
      SJ_SERVE(CtxGetCurrent, 4000),
      SJ_SERVE(CtxPopCurrent, 4000),
      SJ_SERVE(CtxPushCurrent, 4000),
      SJ_SERVE(DeviceGet, 2000),
      SJ_SERVE(DeviceGetAttribute, 2000),
      SJ_SERVE(DeviceGetCount, 2000),
      SJ_SERVE(DeviceGetName, 2000),
      SJ_SERVE(DevicePrimaryCtxRelease, 11000),
      SJ_SERVE(DevicePrimaryCtxRetain, 7000),
      SJ_SERVE(DriverGetVersion, 2020),
      SJ_SERVE(EventCreate, 2000),
      SJ_SERVE(EventDestroy, 4000),
      SJ_SERVE(EventRecord, 2000),
      SJ_SERVE(GetErrorName, 6000),
      SJ_SERVE(GetErrorString, 6000),
      SJ_SERVE(Init, 2000),
      SJ_SERVE(LaunchKernel, 4000),
      SJ_SERVE(MemAlloc, 3020),
      SJ_SERVE(MemFree, 3020),
      SJ_SERVE(MemcpyAsync, 4000),
      SJ_SERVE(MemsetD8Async, 3020),
      SJ_SERVE(ModuleGetFunction, 2000),
      SJ_SERVE(ModuleLoadData, 2000),
      SJ_SERVE(ModuleUnload, 2000),
      SJ_SERVE(StreamCreate, 2000),
      SJ_SERVE(StreamDestroy, 4000),
      SJ_SERVE(StreamGetCtx, 9020),
      SJ_SERVE(StreamGetId, 12000),
      SJ_SERVE(StreamIsCapturing, 10000),
      SJ_SERVE(StreamQuery, 2000),
      SJ_SERVE(StreamSynchronize, 2000),
      SJ_SERVE(StreamWaitEvent, 3020),
      SJ_SERVE(ThreadExchangeStreamCaptureMode, 10010)};
  const auto found = functions.find({name, version});
  if (found == functions.end() || name == Cuda().scene().missing_symbol) {
    return nullptr;
  }
  return found->second;
}

}  // namespace
}  // namespace fake

// For tests in Python, which play the host program with one graph.
#pragma GCC visibility push(default)
extern "C" {

static fake::Graph last_graph;

void BeginCapture(void* stream) { fake::Cuda().BeginCapture(stream); }
void EndCapture(void* stream) {
  last_graph = fake::Cuda().EndCapture(stream).value_or(fake::Graph());
}
void Replay(void* stream) { fake::Cuda().Replay(last_graph, stream); }
size_t CountViolations() { return fake::Cuda().scene().violations.size(); }

}  // extern "C"
#pragma GCC visibility pop

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
CUresult cuGetProcAddress(const char* name, void** address, int version,
                          cuuint64_t flags,
                          CUdriverProcAddressQueryResult* /*found*/) {
  if (flags != CU_GET_PROC_ADDRESS_LEGACY_STREAM) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  *address = fake::AddressOf(name, version);
  return CUDA_SUCCESS;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
