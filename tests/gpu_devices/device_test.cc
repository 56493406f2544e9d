#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <thread>

#include "runtime/devices.h"
#include "tests/gpu_devices/fixture.h"

namespace sj {
namespace {

using ::testing::IsSupersetOf;

struct Args {
  kernel::Fault* record;
  int64_t bad_value;
};

// A device with one kernel, which reports a value other than 0 as a fault.
struct Rig {
  explicit Rig(const std::string& name)
      : device(Must(OpenDevice(name, {}))),
        module(Must(device->Load("kernels check 16", {"check"}))) {}

  absl::Status Launch(Stream& on, int64_t bad_value = 0,
                      Geometry geometry = {}) const {
    const Args args = {on.fault_record(), bad_value};
    return on.Launch(module->kernels()[0], geometry,
                     {reinterpret_cast<const std::byte*>(&args), sizeof(args)});
  }

  std::unique_ptr<Device> device;
  std::unique_ptr<Module> module;
  Stream& stream = device->default_stream();
};

int64_t FaultOf(Stream& stream) { return Must(stream.Synchronize({})).value; }

class GpuDevices : public WithDouble {
 protected:
  void SetUp() override {
    scene().run_kernel = [](const fake::Launch& launch) {
      Args args;
      std::memcpy(&args, launch.args.data(), sizeof(args));
      if (args.bad_value != 0) *args.record = {1, args.bad_value, 0};
      return fake::kSuccess;
    };
  }

  static std::string Name(int index) {
    return absl::StrCat(GetParam(), ":", index);
  }
};
SJ_FOR_EACH_VENDOR(GpuDevices);

TEST_P(GpuDevices, HaveOneSpellingEach) {
  EXPECT_THAT(DeviceNames(), IsSupersetOf({Name(0), Name(1)}));
  EXPECT_EQ(Must(CanonicalDeviceName(GetParam())), Name(0));
  EXPECT_EQ(Must(CanonicalDeviceName(Name(12))), Name(12));
  for (const char* rest :
       {":", ":-1", ":+1", ":01", "x1", ":1 ", ":9999999999"}) {
    SJ_EXPECT_ERROR(CanonicalDeviceName(GetParam() + rest), kDeviceError,
                    "unknown device");
  }
}

TEST_P(GpuDevices, DescribeThemselves) {
  const DeviceInfo first = Rig(Name(0)).device->info();
  const DeviceInfo second = Rig(Name(1)).device->info();
  EXPECT_EQ(first.target.ToString(), is_cuda() ? "cuda:sm_90" : "hip:gfx90a");
  EXPECT_EQ(second.target.architecture, is_cuda() ? "sm_120" : "gfx1030");
  EXPECT_EQ(first.target.warp_size, is_cuda() ? 32 : 64);
  EXPECT_EQ(second.target.warp_size, 32);
  EXPECT_EQ(second.name, Name(1));
  EXPECT_THAT(second.description, HasSubstr("Fake 1"));
  EXPECT_EQ(second.location, (Location{is_cuda() ? 2 : 10, 1}));
  EXPECT_EQ(second.concurrency, 101);
}

TEST_P(GpuDevices, SayWhatIsMissing) {
  SJ_EXPECT_ERROR(OpenDevice(Name(2), {}), kDeviceError,
                  "the last is " + Name(1));
  scene().device_count = 0;
  EXPECT_THAT(DeviceNames(), testing::Contains(Name(0)));
  SJ_EXPECT_ERROR(OpenDevice(Name(0), {}), kDeviceError, "finds no GPU");
  if (!is_cuda()) return;
  scene().missing_symbol = "cuStreamQuery";
  SJ_EXPECT_ERROR(OpenDevice(Name(0), {}), kDeviceError, "lacks cuStreamQuery");
}

TEST_P(GpuDevices, LeakNothingWhenOpeningFails) {
  for (const char* call :
       {"Init", "Allocate", "CreateStream", "Fill", "Synchronize"}) {
    scene().fail_once[call] = fake::kOutOfMemory;
    SJ_EXPECT_ERROR(OpenDevice(Name(1), {}), kMemoryError, "OUT_OF_MEMORY");
  }
}

TEST_P(GpuDevices, FillCopyAndOrderByEvents) {
  const Rig rig(Name(1));
  const auto other = Must(rig.device->CreateStream());
  const auto event = Must(rig.device->CreateEvent());
  const Buffer buffer = Must(rig.device->Allocate(4));
  std::array<char, 5> text = {};
  SJ_EXPECT_OK(rig.stream.Fill(buffer.data(), 'a', 4));
  SJ_EXPECT_OK(rig.stream.Copy(buffer.data() + 1, "bc", 2));
  SJ_EXPECT_OK(rig.stream.Copy(nullptr, nullptr, 0));
  SJ_EXPECT_OK(rig.stream.Record(*event));
  SJ_EXPECT_OK(other->Wait(*event));
  SJ_EXPECT_OK(other->Copy(text.data(), buffer.data(), 4));
  EXPECT_EQ(FaultOf(*other), 0);
  EXPECT_STREQ(text.data(), "abca");
  ASSERT_EQ(scene().event_streams.size(), 2);
  EXPECT_NE(scene().event_streams[0], scene().event_streams[1]);
}

TEST_P(GpuDevices, CarryOnAfterErrors) {
  const Rig rig(Name(0));
  Device& device = *rig.device;
  EXPECT_NE(Must(device.Allocate(0)).data(), nullptr);
  SJ_EXPECT_ERROR(device.Allocate(size_t{1} << 40), kMemoryError,
                  "1099511627776 bytes on " + Name(0));
  SJ_EXPECT_ERROR(device.Load("", {"a"}), kDeviceError, "INVALID_IMAGE");
  SJ_EXPECT_ERROR(device.Load("kernels a 8", {"a", "b"}), kDeviceError, "b: ");
  scene().fail_once["LaunchKernel"] = fake::kInvalidValue;
  SJ_EXPECT_ERROR(rig.Launch(rig.stream), kDeviceError, "check: ");
  SJ_EXPECT_OK(rig.Launch(rig.stream, 5));
  EXPECT_EQ(FaultOf(rig.stream), 5);
}

TEST_P(GpuDevices, LaunchOnlyWithinTheLimits) {
  const Rig rig(Name(0));
  const int64_t most = rig.device->info().max_blocks;
  EXPECT_EQ(most, is_cuda() ? fake::kMaxGrid : (1 << 24) - 1);
  SJ_EXPECT_OK(rig.Launch(rig.stream, 0, {0, 256}));
  for (const Geometry wrong : {Geometry{most + 1, 1}, {1, 257}, {1, 0}}) {
    SJ_EXPECT_ERROR(rig.Launch(rig.stream, 0, wrong), kInternalError, "limits");
  }
  SJ_EXPECT_ERROR(rig.stream.Launch(rig.module->kernels()[0], {},
                                    std::vector<std::byte>(4097)),
                  kInternalError, "4097 bytes");
  SJ_EXPECT_OK(rig.Launch(rig.stream, 0, {most, 256}));
  ASSERT_EQ(scene().launches.size(), 1);
  EXPECT_EQ(scene().launches[0].blocks, most);
  EXPECT_EQ(scene().launches[0].threads, 256);
  EXPECT_EQ(scene().launches[0].stream, nullptr);
}

TEST_P(GpuDevices, KeepTheCallersContext) {
  for (const int current : {0, 1}) {
    gpu().thread().contexts = {gpu().primary(current)};
    for (const int used : {0, 1}) {
      const Rig rig(Name(used));
      SJ_EXPECT_OK(rig.Launch(rig.stream, 3));
      EXPECT_EQ(FaultOf(rig.stream), 3);
      EXPECT_THAT(gpu().thread().contexts, ElementsAre(gpu().primary(current)));
    }
  }
  gpu().thread().contexts.clear();
}

TEST_P(GpuDevices, RefuseAnotherDevicesStream) {
  SJ_EXPECT_ERROR(Rig(Name(0)).device->WrapStream(gpu().HostStream(1)),
                  kValueError, "another device");
}

TEST_P(GpuDevices, ReportAFaultOnceAndOnItsOwnNativeStream) {
  const Rig rig(Name(0));
  void* const native = gpu().HostStream(0);
  SJ_EXPECT_OK(rig.Launch(*Must(rig.device->WrapStream(native)), 7));
  SJ_EXPECT_OK(rig.Launch(*Must(rig.device->CreateStream()), 8));
  EXPECT_EQ(scene().launches[0].stream, native);
  EXPECT_EQ(FaultOf(rig.stream), 0);
  EXPECT_EQ(FaultOf(*Must(rig.device->CreateStream())), 0);
  const auto again = Must(rig.device->WrapStream(native));
  EXPECT_EQ(FaultOf(*again), 7);
  EXPECT_EQ(FaultOf(*again), 0);
}

TEST_P(GpuDevices, KeepAnUnreadReportFromTheNextStreamWithThatHandle) {
  const Rig rig(Name(0));
  void* const native = gpu().HostStream(0);
  SJ_EXPECT_OK(rig.Launch(*Must(rig.device->WrapStream(native)), 7));
  gpu().RenewStream(native);
  SJ_EXPECT_OK(rig.Launch(*Must(rig.device->WrapStream(native)), 8));
  EXPECT_EQ(FaultOf(*Must(rig.device->WrapStream(native))), 8);
  SJ_EXPECT_OK(rig.Launch(*Must(rig.device->WrapStream(native)), 9));
  gpu().RenewStream(native);
  EXPECT_EQ(FaultOf(*Must(rig.device->WrapStream(native))), 0);
}

TEST_P(GpuDevices, GiveEachOfManyStreamsARecord) {
  const Rig rig(Name(0));
  std::vector<std::unique_ptr<Stream>> streams;
  for (int i = 0; i < 1100; ++i) {
    streams.push_back(Must(rig.device->CreateStream()));
    Must(rig.Launch(*streams.back(), i));
  }
  for (const int i : {0, 1022, 1023, 1024, 1099}) {
    EXPECT_EQ(FaultOf(*streams[i]), i);
  }
}

TEST_P(GpuDevices, NameTheLastKernelAtADeadline) {
  const Rig rig(Name(0));
  SJ_EXPECT_OK(rig.Launch(rig.stream, 4));
  scene().stuck = true;
  SJ_EXPECT_ERROR(rig.stream.Synchronize(std::chrono::milliseconds(1)),
                  kTimeoutError, "the last kernel launched was check");
  scene().stuck = false;
  EXPECT_EQ(Must(rig.stream.Synchronize(std::chrono::seconds(0))).value, 4);
}

TEST_P(GpuDevices, ReportAStickyErrorFromThenOn) {
  const Rig rig(Name(0));
  scene().run_kernel = [](const auto&) { return fake::kIllegalAddress; };
  SJ_EXPECT_OK(rig.Launch(rig.stream));
  SJ_EXPECT_ERROR(rig.stream.Synchronize({}), kDeviceError, "was check");
  SJ_EXPECT_ERROR(rig.Launch(rig.stream), kDeviceError, "ILLEGAL_ADDRESS");
  SJ_EXPECT_ERROR(rig.device->Allocate(1), kDeviceError, "ILLEGAL_ADDRESS");
  EXPECT_EQ(FaultOf(Rig(Name(1)).stream), 0);
}

TEST_P(GpuDevices, LeaveACaptureIntact) {
  const Rig rig(Name(0));
  void* const native = gpu().HostStream(0);
  gpu().BeginCapture(native);
  scene().unsafe_calls.clear();
  {
    const auto stream = Must(rig.device->WrapStream(native));
    SJ_EXPECT_OK(rig.Launch(*stream, 9));
    SJ_EXPECT_ERROR(stream->Synchronize({}), kValueError, "capture");
    SJ_EXPECT_ERROR(stream->Borrow(8), kValueError, "captured");
  }
  EXPECT_THAT(scene().unsafe_calls, IsEmpty());
  // As another part of a server might, meanwhile.
  EXPECT_EQ(FaultOf(Rig(Name(0)).stream), 0);

  const std::optional<fake::Graph> graph = gpu().EndCapture(native);
  ASSERT_TRUE(graph);
  const auto stream = Must(rig.device->WrapStream(native));
  EXPECT_EQ(FaultOf(*stream), 0);
  gpu().Replay(*graph, native);
  EXPECT_EQ(FaultOf(*stream), 9);
}

TEST_P(GpuDevices, WaitForTheirOwnWorkBeforeTheyFreeOrUnload) {
  Rig rig(Name(0));
  void* const native = gpu().HostStream(0);
  const auto kept = Must(rig.device->CreateStream());
  {
    const Buffer buffer = Must(rig.device->Allocate(4));
    SJ_EXPECT_OK(kept->Fill(buffer.data(), 1, 4));
    SJ_EXPECT_OK(
        Must(rig.device->WrapStream(native))->Fill(buffer.data(), 2, 4));
  }
  SJ_EXPECT_OK(rig.Launch(*Must(rig.device->WrapStream(native)), 6));
  scene().unsafe_calls.clear();
  rig.module.reset();
  EXPECT_THAT(scene().unsafe_calls, ElementsAre("Synchronize", "UnloadModule"));
  EXPECT_EQ(FaultOf(*Must(rig.device->WrapStream(native))), 6);
}

TEST_P(GpuDevices, PutOffFreeingWhatAStreamUsedBeforeItsCapture) {
  const Rig rig(Name(0));
  void* const native = gpu().HostStream(0);
  const auto stream = Must(rig.device->WrapStream(native));
  Buffer buffer = Must(rig.device->Allocate(4));
  SJ_EXPECT_OK(stream->Fill(buffer.data(), 1, 4));
  gpu().BeginCapture(native);
  scene().unsafe_calls.clear();
  buffer = {};
  EXPECT_THAT(scene().unsafe_calls, IsEmpty());
  EXPECT_THAT(gpu().EndCapture(native), testing::Optional(IsEmpty()));
  Must(rig.device->Allocate(4));
  EXPECT_THAT(scene().unsafe_calls,
              ElementsAre("Allocate", "Synchronize", "Free", "Free"));
}

TEST_P(GpuDevices, LeaveAloneAStreamWhoseWorkTheyHaveSeenEnd) {
  const Rig rig(Name(0));
  const auto stream = Must(rig.device->WrapStream(gpu().HostStream(0)));
  SJ_EXPECT_OK(rig.Launch(*stream));
  EXPECT_EQ(FaultOf(*stream), 0);
  Must(rig.device->Allocate(4));
  EXPECT_THAT(scene().event_streams, IsEmpty());
}

TEST_P(GpuDevices, GoOnFreeingAfterAStreamHasFailed) {
  const Rig rig(Name(0));
  SJ_EXPECT_OK(rig.Launch(rig.stream));
  scene().fail_once["Record"] = fake::kInvalidValue;
  Must(rig.device->Allocate(4));
  EXPECT_EQ(scene().unsafe_calls.back(), "Free");
  EXPECT_EQ(FaultOf(rig.stream), 0);
}

TEST(CudaDevices, StateTheOldestGpu) {
  fake::Gpu& gpu = fake::Gpu::Of(fake::Vendor::kCuda);
  gpu.scene().capability = 61;
  SJ_EXPECT_ERROR(OpenDevice("cuda:0", {}), kDeviceError, "sm_70");
  EXPECT_THAT(gpu.Reset(), IsEmpty());
}

TEST(HipDevices, UseTheHostsRuntimeEvenIfItIsOlderThanOurHeaders) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto child = [] {
    const bool opens = dlopen(SJ_OLD_HIP_DOUBLE, RTLD_NOW) != nullptr &&
                       OpenDevice("hip:0", {}).ok();
    _exit(opens && dlopen(SJ_HIP_DOUBLE, RTLD_NOW | RTLD_NOLOAD) == nullptr
              ? 0
              : 1);
  };
  EXPECT_EXIT(child(), testing::ExitedWithCode(0), "");
}

TEST_P(GpuDevices, ServeManyThreads) {
  const Rig rig(Name(1));
  std::vector<std::jthread> threads;
  for (int id = 1; id <= 4; ++id) {
    threads.emplace_back([&rig, id] {
      for (int round = 0; round < 50; ++round) {
        const auto stream = Must(rig.device->CreateStream());
        SJ_EXPECT_OK(rig.Launch(*stream, id));
        EXPECT_EQ(FaultOf(*stream), id);
      }
    });
  }
}

TEST_P(GpuDevices, MakeNoCallInAForkedChild) {
  auto rig = std::make_unique<Rig>(Name(0));
  const auto child = [&] {
    const bool refused =
        IsError(rig->Launch(rig->stream), kDeviceError, "forked") &&
        IsError(OpenDevice(Name(1), {}).status(), kDeviceError, "forked");
    rig.reset();
    _exit(refused && scene().violations.empty() ? 0 : 1);
  };
  EXPECT_EXIT(child(), testing::ExitedWithCode(0), "");
  SJ_EXPECT_OK(rig->Launch(rig->stream));
}

TEST_P(GpuDevices, MakeNoCallFromAStaticDestructor) {
  // In a new process, where the driver starts after the static is made.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto child = [] {
    static std::unique_ptr<Rig> rig;
    rig = std::make_unique<Rig>(Name(0));
    std::exit(0);
  };
  EXPECT_EXIT(child(), testing::ExitedWithCode(0), "");
}

// The other tests mean little unless the double does object.
TEST_P(GpuDevices, AreWatchedByTheDouble) {
  const Rig rig(Name(0));
  const Rig other(Name(1));
  EXPECT_FALSE(rig.Launch(other.stream).ok());
  EXPECT_FALSE(
      rig.stream.Launch(rig.module->kernels()[0], {}, {std::byte{}}).ok());
  void* const native = gpu().HostStream(0);
  gpu().BeginCapture(native);
  gpu().thread().contexts = {gpu().primary(0)};
  void* data = nullptr;
  gpu().Allocate(1, &data);
  EXPECT_FALSE(gpu().EndCapture(native));
  gpu().Allocate(1, &data);
  gpu().Fill(native, data, 0, 1);
  gpu().Synchronize(nullptr, /*wait=*/true);
  gpu().Free(data);
  gpu().Synchronize(native, /*wait=*/true);
  gpu().Free(data);
  EXPECT_THAT(std::exchange(scene().violations, {}),
              ElementsAre(HasSubstr("no such module"), HasSubstr("wrong size"),
                          "Allocate during a capture",
                          "memory is released under queued work"));
}

}  // namespace
}  // namespace sj
