// cuda_hardware_test [--require-device] [GoogleTest's flags]
//
// Plays a CUDA program that uses shapejit, on a real GPU.

#include <cuda.h>
#include <dlfcn.h>

#include <cstdlib>
#include <future>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "shapejit/shapejit.hpp"
#include "tests/gpu_devices/routing.h"

namespace shapejit {
namespace {

using ::testing::ElementsAre;
using ::testing::Property;
using ::testing::Throws;

template <typename Function, typename... Args>
void CallDriver(const char* name, Args... args) {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  auto* const function = reinterpret_cast<Function*>(dlsym(library, name));
  const CUresult result =
      function != nullptr ? function(args...) : CUDA_ERROR_NOT_FOUND;
  if (result != CUDA_SUCCESS) {
    throw std::runtime_error(name + (": error " + std::to_string(result)));
  }
}

// The header's macros have given `function` its version by the time it is
// quoted.
#define SJ_QUOTE(name) #name
#define SJ_CU(function, ...) \
  CallDriver<decltype(function)>(SJ_QUOTE(function), __VA_ARGS__)

CUcontext CurrentContext() {
  CUcontext context = nullptr;
  SJ_CU(cuCtxGetCurrent, &context);
  return context;
}

class CudaHardware : public testing::Test {
 protected:
  static constexpr int64_t kTokens = 100000;

  void SetUp() override {
    CUcontext primary = nullptr;
    SJ_CU(cuDeviceGet, &gpu, 0);
    SJ_CU(cuDevicePrimaryCtxRetain, &primary, gpu);
    SJ_CU(cuCtxSetCurrent, primary);
    SJ_CU(cuStreamCreate, &native, CU_STREAM_DEFAULT);
    Write(routing.ids, std::vector<int64_t>(kTokens, 3));
    Write(routing.weights, std::vector<float>(kTokens, 1));
    Write<int64_t>(routing.groups, {0, 0, 1, 1});
    Write<float>(routing.base, {1, 2});
  }

  void TearDown() override {
    SJ_CU(cuStreamDestroy, native);
    SJ_CU(cuCtxSetCurrent, nullptr);
    SJ_CU(cuDevicePrimaryCtxRelease, gpu);
  }

  template <typename T>
  void Write(const Tensor& tensor, const std::vector<T>& elements) const {
    device.Copy(tensor.data(), elements.data(), tensor.bytes());
    device.Synchronize();
  }

  Stream Wrapped() const { return device.WrapStream(native); }
  std::vector<float> Totals() const {
    return device.Read<float>(routing.totals, Wrapped());
  }

  // In the strictest mode, where a call that is unsafe spoils the capture.
  template <typename Body>
  std::shared_ptr<CUgraphExec_st> Capture(Body body) const {
    CUgraph graph = nullptr;
    CUgraphExec ready = nullptr;
    SJ_CU(cuStreamBeginCapture, native, CU_STREAM_CAPTURE_MODE_GLOBAL);
    EXPECT_NO_THROW(body());
    SJ_CU(cuStreamEndCapture, native, &graph);
    SJ_CU(cuGraphInstantiateWithFlags, &ready, graph, 0);
    SJ_CU(cuGraphDestroy, graph);
    return {ready, [](CUgraphExec done) { SJ_CU(cuGraphExecDestroy, done); }};
  }

  void ExpectIndexError() const {
    EXPECT_THAT([this] { device.Synchronize(Wrapped()); },
                Throws<Error>(Property(&Error::code, SJ_ERROR_INDEX)));
  }

  const Device device{Runtime(), "cuda:0"};
  const Routing routing{device, kTokens};
  CUdevice gpu = 0;
  CUstream native = nullptr;
};

TEST_F(CudaHardware, CapturesAFirstRunAndReplaysItOnNewData) {
  Write<float>(routing.totals, {-1, -1});
  const auto graph = Capture([this] { routing.Run(Wrapped()); });
  EXPECT_THAT(Totals(), ElementsAre(-1, -1));
  SJ_CU(cuGraphLaunch, graph.get(), native);
  EXPECT_THAT(Totals(), ElementsAre(1, kTokens + 2));
  Write(routing.ids, std::vector<int64_t>(kTokens, 1));
  SJ_CU(cuGraphLaunch, graph.get(), native);
  EXPECT_THAT(Totals(), ElementsAre(kTokens + 1, 2));
}

TEST_F(CudaHardware, KeepsACaptureThroughRefusalsAndOtherWork) {
  const auto graph = Capture([this] {
    EXPECT_THROW(device.Synchronize(Wrapped()), Error);
    EXPECT_THROW(device.Call("bincount", {routing.ids}, Wrapped()), Error);
    const Routing other{Device(Runtime(), "cuda:0"), 10};
    routing.Run(Wrapped());
  });
  SJ_CU(cuGraphLaunch, graph.get(), native);
  EXPECT_THAT(Totals(), ElementsAre(1, kTokens + 2));
}

TEST_F(CudaHardware, ReportsAnIndexErrorAtTheNextSynchronisation) {
  const auto graph = Capture([this] { routing.Run(Wrapped()); });
  Write<int64_t>(routing.groups, {0, 0, 1, 2});
  routing.Run(Wrapped());
  ExpectIndexError();
  SJ_CU(cuGraphLaunch, graph.get(), native);
  ExpectIndexError();
  Write<int64_t>(routing.groups, {1, 1, 1, 0});
  routing.Run(Wrapped());
  EXPECT_THAT(Totals(), ElementsAre(kTokens + 1, 2));
}

TEST_F(CudaHardware, KeepsTheCallersContext) {
  CUcontext own = nullptr;
#if CUDA_VERSION >= 13000
  SJ_CU(cuCtxCreate, &own, nullptr, 0, gpu);
#else
  SJ_CU(cuCtxCreate, &own, 0, gpu);
#endif
  CUstream foreign = nullptr;
  SJ_CU(cuStreamCreate, &foreign, CU_STREAM_DEFAULT);
  EXPECT_THROW(device.WrapStream(foreign), Error);
  for (CUcontext context : {own, CUcontext{}}) {
    // Setting null would only uncover the context below.
    while (CurrentContext() != context) SJ_CU(cuCtxSetCurrent, context);
    routing.Run(Wrapped());
    EXPECT_THAT(Totals(), ElementsAre(1, kTokens + 2));
    EXPECT_EQ(CurrentContext(), context);
  }
  SJ_CU(cuCtxDestroy, own);
}

TEST_F(CudaHardware, NamesTheLastKernelAtADeadline) {
  // A first launch may itself wait for the stream.
  routing.Run(Wrapped());
  device.Synchronize(Wrapped());
  std::promise<void> go;
  SJ_CU(
      cuLaunchHostFunc, native,
      [](void* gate) {
        static_cast<std::promise<void>*>(gate)->get_future().wait();
      },
      &go);
  EXPECT_NO_THROW(routing.Run(Wrapped()));
  EXPECT_THAT([this] { device.Synchronize(Wrapped(), 0.01); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("was sj_")));
  go.set_value();
  EXPECT_THAT(Totals(), ElementsAre(1, kTokens + 2));
}

}  // namespace
}  // namespace shapejit

int main(int argc, char** argv) {
  constexpr int kExitUsage = 2;
  constexpr int kExitSkipped = 77;
  testing::InitGoogleTest(&argc, argv);
  const bool required =
      argc == 2 && std::string_view(argv[1]) == "--require-device";
  if (argc > 1 && !required) {
    std::cerr << "usage: cuda_hardware_test [--require-device]\n";
    return kExitUsage;
  }
  try {
    if (!GTEST_FLAG_GET(list_tests)) {
      const shapejit::Device device(shapejit::Runtime(), "cuda:0");
    }
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return required ? EXIT_FAILURE : kExitSkipped;
  }
  return RUN_ALL_TESTS();
}
