// From the public API, through the real compilers, to the doubles.

#include <cstdlib>
#include <optional>

#include "shapejit/shapejit.hpp"
#include "tests/gpu_devices/fixture.h"
#include "tests/gpu_devices/routing.h"
#include "tests/support/variables.h"

namespace sj {
namespace {

using ::testing::ThrowsMessage;

class GpuPlans : public WithDouble {
 protected:
  static shapejit::Device Open() {
    return shapejit::Device(shapejit::Runtime(), GetParam());
  }

  // CI installs the compilers. Elsewhere they are optional.
  void SetUp() override {
    try {
      shapejit::Plan(Open(), shapejit::Routing::MakeProgram());
    } catch (const shapejit::Error& error) {
      const std::string message = error.what();
      if (std::getenv("CI") != nullptr ||
          message.find("was not found") == std::string::npos) {
        throw;
      }
      GTEST_SKIP() << message;
    }
  }
};
SJ_FOR_EACH_VENDOR(GpuPlans);

TEST_P(GpuPlans, AreCapturedWithNothingButQueuedWork) {
  const shapejit::Routing routing = {Open(), 100000};
  std::optional<shapejit::Plan> spare(std::in_place, routing.device,
                                      shapejit::Routing::MakeProgram());
  void* const native = gpu().HostStream(0);
  gpu().BeginCapture(native);
  scene().unsafe_calls.clear();
  routing.Run(routing.device.WrapStream(native));
  spare.reset();
  EXPECT_THAT(scene().unsafe_calls, IsEmpty());
  const std::optional<fake::Graph> graph = gpu().EndCapture(native);
  ASSERT_TRUE(graph);

  std::vector<std::string> captured;
  for (const fake::Launch& launch : scene().launches) {
    EXPECT_EQ(launch.stream, native);
    captured.push_back(launch.kernel);
  }
  EXPECT_GE(captured.size(), 2);

  std::vector<std::string> replayed;
  scene().run_kernel = [&replayed](const fake::Launch& launch) {
    replayed.push_back(launch.kernel);
    return fake::kSuccess;
  };
  gpu().Replay(*graph, native);
  routing.device.Synchronize(routing.device.WrapStream(native));
  EXPECT_EQ(replayed, captured);
}

TEST_P(GpuPlans, RefuseToCaptureAFirstCallOrASizeThatDependsOnData) {
  const shapejit::Device device = Open();
  const shapejit::Tensor ids = device.Allocate(shapejit::kI64, {10});
  shapejit::Program program;
  program.Output(program.Call("bincount", {program.Input("i64[n]")}));
  const shapejit::Plan plan(device, program);
  void* const native = gpu().HostStream(0);
  gpu().BeginCapture(native);
  scene().unsafe_calls.clear();
  const shapejit::Stream stream = device.WrapStream(native);
  EXPECT_THAT([&] { device.CallInto("fmod", {ids, 2}, {ids}, stream); },
              ThrowsMessage<shapejit::Error>(HasSubstr("first call")));
  EXPECT_THAT([&] { plan.RunInto({ids}, {ids}, nullptr, 0, stream); },
              ThrowsMessage<shapejit::Error>(HasSubstr("depends on data")));
  EXPECT_THAT(scene().unsafe_calls, testing::IsEmpty());
  const std::optional<fake::Graph> graph = gpu().EndCapture(native);
  ASSERT_TRUE(graph);
  EXPECT_TRUE(graph->empty());
}

TEST_P(GpuPlans, CaptureSmallEagerCallsAndLargeOnesWithTheCallersScratch) {
  const shapejit::Device device = Open();
  const auto floats = [&](const std::vector<int64_t>& shape) {
    return device.Allocate(shapejit::kF32, shape);
  };
  const shapejit::Tensor x = floats({4, 8});
  const shapejit::Tensor weights = floats({8, 8});
  const shapejit::Tensor y = floats({4, 8});
  const shapejit::Tensor row = floats({100000});
  const shapejit::Tensor total = floats({});
  shapejit::Tensor pool = floats({1000});
  void* const native = gpu().HostStream(0);
  const shapejit::Stream stream = device.WrapStream(native);
  const sj_run_options options = {
      .struct_size = sizeof(sj_run_options),
      .stream = stream.get(),
      .allocate_context = &pool,
      .allocate_scratch = [](void* context, size_t bytes) {
        const auto& memory = *static_cast<shapejit::Tensor*>(context);
        return bytes <= memory.bytes() ? memory.data() : nullptr;
      }};
  const auto call_all = [&] {
    device.CallInto("matmul", {x, weights}, {y}, stream);
    device.CallInto("softmax", {x}, {y}, stream);
    device.CallInto("sum", {x}, {total}, stream);
    const sj_tensor input = row.c_tensor();
    const sj_tensor output = total.c_tensor();
    const sj_arg argument = {.kind = SJ_ARG_TENSOR, .as = {.tensor = &input}};
    shapejit::detail::Check(
        sj_call(device.get(), "sum", &argument, 1, &output, 1, &options));
  };
  call_all();
  const size_t launches = scene().launches.size();
  gpu().BeginCapture(native);
  EXPECT_EQ(sj_stream_is_capturing(stream.get()), 1);
  call_all();
  EXPECT_THAT(gpu().EndCapture(native),
              testing::Optional(testing::SizeIs(launches)));
  EXPECT_EQ(sj_stream_is_capturing(stream.get()), 0);
}

TEST_P(GpuPlans, ScatterAFewRowsIntoALargeTableWithNoPassOverIt) {
  shapejit::Program program;
  program.Output(program.Call(
      "scatter_reduce",
      {program.Input("f16[n,4096]"), 0, program.Input("i64[m,4096]"),
       program.Input("f16[m,4096]"), "sum"}));
  const shapejit::Device device = Open();
  const shapejit::Plan plan(device, program);
  const shapejit::Tensor table = device.Allocate(shapejit::kF16, {5000, 4096});
  const shapejit::Tensor index = device.Allocate(shapejit::kI64, {8, 4096});
  const shapejit::Tensor rows = device.Allocate(shapejit::kF16, {8, 4096});
  const shapejit::Tensor workspace = device.Allocate(shapejit::kU8, {1024});
  plan.RunInto({table, index, rows}, {table}, workspace.data(),
               workspace.bytes());
  std::vector<std::string> kernels;
  for (const fake::Launch& launch : scene().launches) {
    EXPECT_LE(launch.blocks * launch.threads, 8 * 4096);
    kernels.push_back(launch.kernel);
  }
  EXPECT_THAT(kernels, ElementsAre("sj_CheckIndices", "sj_ScatterFew"));
}

TEST_P(GpuPlans, HoldARowInNoMoreSharedMemoryThanItNeeds) {
  const shapejit::Device device = Open();
  for (const int64_t length : {768, 4096}) {
    device.Call("softmax", {device.Allocate(shapejit::kF32, {64, length})});
  }
  ASSERT_EQ(scene().launches.size(), 2);
  EXPECT_EQ(scene().launches[0].shared_bytes, 8 << 10);  // For two rows.
  EXPECT_EQ(scene().launches[1].shared_bytes, 16 << 10);
}

TEST_P(GpuPlans, GiveOneTokenEnoughBlocksToFillTheGpu) {
  const shapejit::Device device = Open();
  const auto halves = [&](const std::vector<int64_t>& shape) {
    return device.Allocate(shapejit::kF16, shape);
  };
  const auto first_launch = [&](const char* op,
                                const std::vector<shapejit::Arg>& args) {
    scene().launches.clear();
    device.Call(op, args);
    return std::pair(scene().launches.at(0).kernel,
                     scene().launches.at(0).blocks);
  };
  const auto fills = testing::Ge(3 * 100);
  const shapejit::Tensor row = halves({1, 2048});
  const shapejit::Tensor cache = halves({1, 2, 4096, 64});
  EXPECT_THAT(first_launch("matmul", {row, halves({2048, 4096})}),
              testing::Pair("sj_ThinMatmul", fills));
  EXPECT_THAT(first_launch("quantized_matmul",
                           {row, device.Allocate(shapejit::kU8, {2048, 1024}),
                            halves({2048, 64})}),
              testing::Pair("sj_QuantizedMatmul", fills));
  EXPECT_THAT(first_launch("attention", {halves({1, 8, 1, 64}), cache, cache}),
              testing::Pair("sj_AttendByRows", fills));
}

// CI has NVRTC 13 in CUDA_HOME, and NVRTC 12 in CUDA_PATH.
class CudaCompilers : public GpuPlans {
 protected:
  void SetUp() override {
    if (std::getenv("CI") == nullptr) GTEST_SKIP() << "needs both releases";
  }

  static void Call() {
    const shapejit::Device device = Open();
    device.Call("fmod", {device.Allocate(shapejit::kF32, {3}), 2});
    device.Synchronize();
  }
};
INSTANTIATE_TEST_SUITE_P(, CudaCompilers, testing::Values("cuda"));

TEST_P(CudaCompilers, SuitTheDriverAndTheGpu) {
  for (const auto& [driver, capability] :
       {std::pair(12040, 90), {13000, 70}, {13000, 140}}) {
    scene().driver_version = driver;
    scene().capability = capability;
    EXPECT_NO_THROW(Call()) << driver << " " << capability;
  }
  EXPECT_EQ(scene().launches.size(), 3);
}

TEST_P(CudaCompilers, SayWhatToInstallIfTheDriverCanLoadNone) {
  const ScopedVariable older("CUDA_PATH", "");
  scene().driver_version = 12040;
  EXPECT_THAT(Call, ThrowsMessage<shapejit::Error>(
                        AllOf(HasSubstr("driver is for CUDA 12"),
                              HasSubstr("install the CUDA 12 toolkit"))));
}

}  // namespace
}  // namespace sj
