#include "runtime/cpu/cpu_device.h"

#include <algorithm>
#include <atomic>
#include <iterator>
#include <limits>
#include <string>

#include "runtime/cpu/cores.h"
#include "runtime/devices.h"
#include "tests/support/concurrency.h"
#include "tests/support/files.h"
#include "tests/support/matchers.h"

namespace sj {
namespace {

int64_t ThreadCount() {
  return std::distance(fs::directory_iterator("/proc/self/task"), {});
}

class CpuDeviceTest : public testing::Test {
 protected:
  // 1 + 2 + ... + tasks, by a launch.
  int64_t SumByLaunch(int64_t tasks) {
    using Sum = std::atomic<int64_t>;
    const auto add = +[](const void* args, int64_t task, int64_t /*tasks*/) {
      **static_cast<Sum* const*>(args) += task + 1;
    };
    Sum sum = 0;
    Sum* const args = &sum;
    Must(stream_.Launch(
        {reinterpret_cast<void*>(add)}, {tasks},
        {reinterpret_cast<const std::byte*>(&args), sizeof(void*)}));
    return sum;
  }

  const std::unique_ptr<Device> device_ = MakeCpuDevice(HostTarget(), 3);
  const int helpers_ = std::min(CoreSet::OfProcess().count(), 3) - 1;
  Stream& stream_ = device_->default_stream();
};

TEST_F(CpuDeviceTest, OnlyALaunchOfSeveralTasksStartsThreads) {
  InChild([&] {
    const int64_t before = ThreadCount();
    EXPECT_EQ(SumByLaunch(0), 0);
    EXPECT_EQ(SumByLaunch(1), 1);
    EXPECT_EQ(ThreadCount(), before);
    EXPECT_EQ(SumByLaunch(100), 5050);
    EXPECT_EQ(ThreadCount(), before + helpers_);
  });
}

TEST_F(CpuDeviceTest, AForkGetsThreadsOfItsOwn) {
  EXPECT_EQ(SumByLaunch(100), 5050);
  // A sanitizer's allocator does not survive a fork while a thread starts.
  ASSERT_TRUE(Eventually([&] {
    return std::ranges::count_if(
               fs::directory_iterator("/proc/self/task"), [](const auto& task) {
                 return ReadFile(task.path() / "comm") == "shapejit\n";
               }) >= helpers_;
  }));
  InChild([&] {
    const int64_t before = ThreadCount();
    EXPECT_EQ(SumByLaunch(100), 5050);
    EXPECT_EQ(ThreadCount(), before + helpers_);
  });
  EXPECT_EQ(SumByLaunch(100), 5050);
}

TEST_F(CpuDeviceTest, AllocatesAlignedMemoryOrSaysWhyNot) {
  for (const size_t bytes : {0, 1, 100, 5 << 20}) {
    const Buffer buffer = Must(device_->Allocate(bytes));
    EXPECT_NE(buffer.data(), nullptr);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(buffer.data()) % kAlignment, 0);
  }
  SJ_EXPECT_ERROR(device_->Allocate(std::numeric_limits<size_t>::max()),
                  kMemoryError, "18446744073709551615 bytes");
}

TEST_F(CpuDeviceTest, EventsOrderTwoStreams) {
  const auto other = Must(device_->CreateStream());
  const auto event = Must(device_->CreateEvent());
  const Buffer buffer = Must(device_->Allocate(3));
  std::string text = "....";
  SJ_EXPECT_OK(stream_.Fill(buffer.data(), 'x', 3));
  SJ_EXPECT_OK(stream_.Record(*event));
  SJ_EXPECT_OK(other->Wait(*event));
  SJ_EXPECT_OK(other->Copy(text.data(), buffer.data(), 3));
  EXPECT_EQ(Must(other->Synchronize({})).source, 0);
  EXPECT_EQ(text, "xxx.");
  SJ_EXPECT_ERROR(device_->WrapStream(&text), kValueError, "no native streams");
}

TEST_F(CpuDeviceTest, LoansAreReusedButNeverShared) {
  Must(stream_.Borrow(1000));
  const Stream::Loan first = Must(stream_.Borrow(10));
  EXPECT_EQ(first->size(), 1000);
  EXPECT_NE(Must(stream_.Borrow(10))->data(), first->data());
  EXPECT_GE(Must(stream_.Borrow(2000))->size(), 2000);
  SJ_EXPECT_ERROR(stream_.Borrow(size_t{1} << 62), kMemoryError, "allocate");
}

TEST(Devices, AreFoundByName) {
  EXPECT_THAT(DeviceNames(), testing::Contains("cpu"));
  EXPECT_EQ(Must(OpenDevice("cpu", {.num_threads = 3}))->info().concurrency, 3);
  EXPECT_EQ(Must(OpenDevice("cpu", {.num_threads = 1024}))->info().concurrency,
            std::min(4 * CoreSet::OfProcess().count(), 1024));
  EXPECT_THAT(OpenDevice("abacus", {}).status().ToString(),
              HasSubstr("'abacus'"));
}

TEST(Target, TextRoundTripsAndCannotCarryAnOption) {
  for (const char* text : {"cpu:x86-64-v3", "cuda:sm_90", "hip:gfx90a"}) {
    EXPECT_EQ(Must(ParseTarget(text)).ToString(), text);
  }
  for (const char* text : {"", "tpu:v4", "cpu:", "cpu:znver3 -O0"}) {
    EXPECT_FALSE(ParseTarget(text).ok()) << text;
  }
}

}  // namespace
}  // namespace sj
