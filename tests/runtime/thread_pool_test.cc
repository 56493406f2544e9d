#include "runtime/cpu/thread_pool.h"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <string>
#include <thread>
#include <vector>

#include "runtime/cpu/cores.h"
#include "tests/support/concurrency.h"
#include "tests/support/matchers.h"

namespace sj {
namespace {

TEST(ThreadPool, RunsEachTaskOnceForConcurrentCallers) {
  ThreadPool pool;
  OnThreads(6, [&](int /*thread*/) {
    for (int tasks = 0; tasks < 200; ++tasks) {
      std::vector<int> runs(tasks);
      pool.ParallelFor(4, tasks, [&](int64_t task) { ++runs[task]; });
      ASSERT_EQ(runs, std::vector<int>(tasks, 1));
    }
  });
}

TEST(ThreadPool, HelpersWorkBesideTheCaller) {
  ThreadPool pool;
  const int threads = std::min(CoreSet::OfProcess().count(), 4);
  for (int round = 0; round < 3; ++round) {
    std::atomic<int> arrived = 0;
    pool.ParallelFor(threads, threads, [&](int64_t /*task*/) {
      ++arrived;
      EXPECT_TRUE(Eventually([&] { return arrived == threads; }));
    });
  }
}

void PinToThisCore() {
  CoreSet one;
  one.Add(sched_getcpu());
  one.ApplyTo(0);
}

TEST(ThreadPool, HelpersOfAPinnedThreadHaveAllTheCores) {
  const CoreSet cores = CoreSet::OfProcess();
  if (cores.count() < 2) GTEST_SKIP() << "there is one core";
  OnThreads(1, [&](int /*thread*/) {
    PinToThisCore();
    std::atomic<int> arrived = 0;
    std::atomic<int> unpinned = 0;
    ThreadPool().ParallelFor(2, 2, [&](int64_t /*task*/) {
      unpinned += CoreSet::OfThread(0) == cores ? 1 : 0;
      ++arrived;
      EXPECT_TRUE(Eventually([&] { return arrived == 2; }));
    });
    EXPECT_EQ(unpinned, 1);
  });
}

TEST(ThreadPool, AProcessThatIsHeldToOneCoreGetsNoHelpers) {
  InChild([] {
    PinToThisCore();
    EXPECT_EQ(UsableCores(), 1);
    ThreadPool().ParallelFor(64, 20, [](int64_t /*task*/) {
      EXPECT_EQ(gettid(), getpid());
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    });
  });
}

TEST(ThreadPool, AThreadThatTheSystemRefusesCostsOneWarning) {
  if (CoreSet::OfProcess().count() < 2) GTEST_SKIP() << "there is one core";
  InChild([] {
    // No thread can have a stack that is larger than the address space.
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, size_t{1} << 62);
    ASSERT_EQ(pthread_setattr_default_np(&attributes), 0);
    std::vector<std::string> warnings;
    const Logger logger(
        LogLevel::kWarning,
        [&](LogLevel, const std::string& line) { warnings.push_back(line); });
    ThreadPool pool;
    int done = 0;
    for (int round = 0; round < 2; ++round) {
      pool.ParallelFor(2, 3, [&](int64_t /*task*/) { ++done; }, logger);
    }
    EXPECT_EQ(done, 6);
    EXPECT_THAT(warnings, ElementsAre(HasSubstr("run on 1 of 2 threads")));
  });
}

TEST(ThreadPool, ACallerDoesNotWaitForAnothersJob) {
  if (CoreSet::OfProcess().count() < 2) GTEST_SKIP() << "there is one core";
  ThreadPool pool;
  std::atomic<int> stuck = 0;
  std::atomic<int> done = 0;
  const std::jthread other([&] {
    pool.ParallelFor(2, 2, [&](int64_t /*task*/) {
      ++stuck;
      EXPECT_TRUE(Eventually([&] { return done == 8; }));
    });
  });
  ASSERT_TRUE(Eventually([&] { return stuck == 2; }));
  pool.ParallelFor(2, 8, [&](int64_t /*task*/) { ++done; });
}

}  // namespace
}  // namespace sj
