// From the public API, through the real compilers, to the doubles.

#include <cstdlib>
#include <optional>

#include "shapejit/shapejit.hpp"
#include "tests/gpu_devices/fixture.h"
#include "tests/gpu_devices/routing.h"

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

}  // namespace
}  // namespace sj
