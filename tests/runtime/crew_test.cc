#include "runtime/cpu/crew.h"

#include <cstdint>
#include <functional>
#include <memory>
#include <new>
#include <thread>
#include <vector>

#include "runtime/cpu/cpu_device.h"
#include "runtime/cpu/library_kernel.h"
#include "tests/support/concurrency.h"
#include "tests/support/matchers.h"

namespace sj {
namespace {

constexpr size_t kCrewSteps = 200;

void CountRun(std::vector<int>* const& runs, kernel::Task task) {
  ++(*runs)[task.index];
}

// Each step launches another number of tasks, and must see them all done.
void ExpectEachTaskRunsOnce(Device& device) {
  Crew crew(device.default_stream());
  size_t next = 0;
  const std::thread::id caller = std::this_thread::get_id();
  Must(crew.Run(kCrewSteps, [&](size_t index) {
    EXPECT_EQ(index, next++);
    EXPECT_EQ(std::this_thread::get_id(), caller);
    std::vector<int> runs(index % 11);
    absl::Status status = RunOnCpu<CountRun>(crew, std::ssize(runs), &runs);
    EXPECT_EQ(runs, std::vector<int>(runs.size(), 1));
    return status;
  }));
  EXPECT_EQ(next, kCrewSteps);
}

using PoolTask = void (*)(void*, int64_t);

void ExpectServesOnLentPool(
    std::function<void(int64_t, PoolTask, void*)> parallel_for) {
  Callbacks callbacks;
  callbacks.parallel_for = std::move(parallel_for);
  ExpectEachTaskRunsOnce(*MakeCpuDevice(HostTarget(), 3, callbacks));
}

TEST(CrewThreads, ServeSeveralCallersOfOnePool) {
  const std::unique_ptr<Device> device = MakeCpuDevice(HostTarget(), 3);
  OnThreads(4, [&](int /*thread*/) { ExpectEachTaskRunsOnce(*device); });
}

TEST(CrewThreads, NeedNoHelperToStart) {
  ExpectServesOnLentPool([](int64_t count, PoolTask task, void* argument) {
    for (int64_t i = count - 1; i >= 0; --i) task(argument, i);
  });
}

TEST(CrewThreads, NeedNoTaskToRunOnTheCallersThread) {
  ExpectServesOnLentPool([](int64_t count, PoolTask task, void* argument) {
    OnThreads(count, [&](int index) { task(argument, index); });
  });
}

TEST(CrewThreads, LetAHelperGoThatThePoolWaitsFor) {
  ExpectServesOnLentPool([](int64_t count, PoolTask task, void* argument) {
    OnThreads(1, [&](int /*thread*/) { task(argument, 0); });
    for (int64_t i = 1; i < count; ++i) task(argument, i);
  });
}

TEST(CrewThreads, StopAtAnErrorOrAnException) {
  const std::unique_ptr<Device> device = MakeCpuDevice(HostTarget(), 3);
  const auto run = [&](const std::function<absl::Status()>& fail) {
    Crew crew(device->default_stream());
    std::vector<int> runs(4);
    return crew.Run(kCrewSteps, [&](size_t index) {
      EXPECT_LE(index, 50);
      return index == 50 ? fail() : RunOnCpu<CountRun>(crew, 4, &runs);
    });
  };
  SJ_EXPECT_ERROR(run([] { return Error(kValueError, "stop"); }), kValueError,
                  "stop");
  EXPECT_THROW(
      run([]() -> absl::Status { throw std::bad_alloc(); }).IgnoreError(),
      std::bad_alloc);
  ExpectEachTaskRunsOnce(*device);
}

}  // namespace
}  // namespace sj
