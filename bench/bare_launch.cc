// What CUDA's driver takes to launch an empty kernel: the floor under launch/*.

#include <dlfcn.h>

#include <stdexcept>
#include <string>

#include "bench/benchmarks.h"

namespace bench {
namespace {

constexpr const char* kEmptyKernel = R"(
.version 7.0
.target sm_75
.address_size 64
.visible .entry empty() { ret; }
)";

// For the functions that have only ever had one signature.
template <typename... Args>
auto DriverFunction(const std::string& name) {
  void* const driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  void* const address =
      driver != nullptr ? dlsym(driver, name.c_str()) : nullptr;
  if (address == nullptr) throw std::runtime_error("cannot find " + name);
  return [name, function =
                    reinterpret_cast<int (*)(Args...)>(address)](Args... args) {
    if (function(args...) != 0) throw std::runtime_error(name + " failed");
  };
}

void TimeBareLaunch(benchmark::State& state, const shapejit::Device& device) {
  int handle = 0;
  void* context = nullptr;
  void* module = nullptr;
  void* kernel = nullptr;
  DriverFunction<int*, int>("cuDeviceGet")(&handle, device.location().index);
  DriverFunction<void**, int>("cuDevicePrimaryCtxRetain")(&context, handle);
  // It stays current for the launches that follow, as an engine's would.
  DriverFunction<void*>("cuCtxSetCurrent")(context);
  DriverFunction<void**, const void*>("cuModuleLoadData")(&module,
                                                          kEmptyKernel);
  DriverFunction<void**, void*, const char*>("cuModuleGetFunction")(
      &kernel, module, "empty");
  using Size = unsigned;
  const auto launch =
      DriverFunction<void*, Size, Size, Size, Size, Size, Size, Size, void*,
                     void**, void**>("cuLaunchKernel");
  TimeOnDevice(state, device, [&] {
    launch(kernel, 1, 1, 1, 256, 1, 1, 0, nullptr, nullptr, nullptr);
  });
}

}  // namespace

void RegisterBareLaunch(const shapejit::Device& device) {
  if (device.location().type != SJ_CUDA) return;
  Register("launch/bare", [device](benchmark::State& state) {
    TimeBareLaunch(state, device);
  })->UseRealTime();
}

}  // namespace bench
