#include "session/eager.h"

#include <cmath>
#include <numeric>

#include "tests/plan/fixture.h"
#include "tests/support/concurrency.h"

namespace sj {
namespace {

// Drops its work, as a stream does that is being captured into a graph.
class CapturingStream final : public Stream {
 public:
  explicit CapturingStream(Device& device) : Stream(device, nullptr) {}

  bool IsCapturing() override { return true; }
  absl::Status Copy(void*, const void*, size_t) override { return {}; }
  absl::Status Fill(void*, uint8_t, size_t) override { return {}; }
  absl::Status Launch(const Kernel&, Geometry,
                      absl::Span<const std::byte>) override {
    return {};
  }
  absl::Status Record(Event&) override { return {}; }
  absl::Status Wait(Event&) override { return {}; }
  absl::StatusOr<kernel::Fault> Synchronize(
      std::optional<std::chrono::nanoseconds>) override {
    return kernel::Fault{};
  }
};

class EagerTest : public RuntimeTest {
 protected:
  absl::Status Fmod(const TensorView& in, double other, const TensorView& out) {
    return runtime_.eager().Run(
        device_,
        {"fmod", {TensorAt(0), {"", other}}, {{in}, {out}, NeverAllocate}});
  }
};

TEST_F(EagerTest, NewSizesFetchNoKernel) {
  int64_t fetches = 0;
  for (int n = 0; n < 100; ++n) {
    Floats out(n * n);
    Must(Fmod(View(Floats(n * n, 9), {n, n}), 7, View(out, {n, n})));
    ASSERT_EQ(out, Floats(n * n, 2));
    if (n == 0) fetches = Fetches();
  }
  EXPECT_GT(fetches, 0);
  EXPECT_EQ(Fetches(), fetches);
  EXPECT_EQ(runtime_.eager().hits(), 99);
}

TEST_F(EagerTest, NewScalarsFetchNoKernelAndOldPlansAreDropped) {
  const Floats in = {5000};
  Floats out(1);
  Must(Fmod(View(in), 0.5, View(out)));
  const int64_t fetches = Fetches();
  for (int other = 1; other <= 1100; ++other) {
    Must(Fmod(View(in), other, View(out)));
    ASSERT_EQ(out[0], 5000 % other);
  }
  Must(Fmod(View(in), 0.5, View(out)));
  EXPECT_EQ(runtime_.eager().hits(), 0);
  EXPECT_EQ(Fetches(), fetches);
}

TEST_F(EagerTest, KernelsGoWithTheirPlansUnlessAGraphMayLaunchThem) {
  Settings settings = Must(Settings::Resolve({}));
  settings.jit.max_idle_kernels = 0;
  Runtime runtime(settings);
  Device& cpu = *Must(runtime.GetDevice("cpu"));
  const Floats floats = {1};
  const Ids ids = {1};
  const auto call = [&](const char* op, const auto& data, int64_t other,
                        Stream* stream = nullptr) {
    const TensorView view = View(data);
    Must(runtime.eager().Run(cpu, {op,
                                   {TensorAt(0), {"", other}},
                                   {{view}, {view}, NeverAllocate, stream}}));
    return runtime.stats().compiles + runtime.stats().disk_hits;
  };
  CapturingStream capture(cpu);
  call("fmod", ids, 7);
  call("fmod", ids, 7, &capture);
  call("fmod", floats, 7);
  for (int other = 0; other < 1100; ++other) call("bitwise_and", ids, other);
  // Loading another kernel is what unloads those that are idle.
  Must(runtime.jit().Load(KernelSpec("cpu/task.h", {}), cpu, "a test"));
  const int64_t fetches = call("bitwise_and", ids, 0);
  EXPECT_EQ(call("fmod", ids, 7), fetches);
  EXPECT_EQ(call("fmod", floats, 7), fetches + 1);
}

TEST_F(EagerTest, OverlapActsAsIfInputsWereReadFirst) {
  constexpr int64_t kSize = 100;
  for (const int64_t stride : {1, -1, 2, 0}) {
    for (const int64_t shift : {-1, 0, 1, -50}) {
      Floats data(4 * kSize);
      std::iota(data.begin(), data.end(), 0);
      Floats expected = data;
      for (int64_t i = 0; i < kSize; ++i) {
        expected[kSize + shift + i] = std::fmod(data[kSize + i * stride], 7);
      }
      SJ_EXPECT_OK(Fmod(View(data, {kSize}, {stride}, kSize), 7,
                        View(data, {kSize}, {}, kSize + shift)));
      EXPECT_EQ(data, expected) << stride << " " << shift;
    }
  }
}

TEST_F(EagerTest, AWrongCallReadsTheSameColdAndWarm) {
  Floats out(3);
  const auto call = [&](int size) {
    return runtime_.eager().Run(device_,
                                {"fmod",
                                 {TensorAt(0), TensorAt(1)},
                                 {{View(Floats(3, 1)), View(Floats(size, 1))},
                                  {View(out)},
                                  NeverAllocate}});
  };
  const absl::Status cold = call(2);
  SJ_EXPECT_ERROR(cold, kShapeError, "input f32[3], other f32[2]");
  EXPECT_EQ(Fetches(), 0);
  SJ_EXPECT_OK(call(3));
  EXPECT_EQ(call(2), cold);
}

TEST_F(EagerTest, ThreadsMayRaceForAPlan) {
  const Floats in(8, 9);
  Floats out(8);
  const TensorView one = View(in, {1});
  std::vector<TensorView> outputs(8);
  for (int i = 0; i < 8; ++i) outputs[i] = View(out, {1}, {}, i);
  OnThreads(8, [&](int i) { Must(Fmod(one, 5 + i % 2, outputs[i])); });
  EXPECT_THAT(out, ElementsAre(4, 3, 4, 3, 4, 3, 4, 3));
}

TEST_F(EagerTest, AForkKeepsWorking) {
  Floats out(1);
  Must(Fmod(View(Floats{9}), 7, View(out)));
  InChild([&] {
    SJ_EXPECT_OK(Fmod(View(Floats{10}), 7, View(out)));
    EXPECT_EQ(out[0], 3);
  });
}

}  // namespace
}  // namespace sj
