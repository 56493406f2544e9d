#include "runtime/cpu/thread_pool.h"

#include <atomic>
#include <thread>
#include <vector>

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
  for (int round = 0; round < 3; ++round) {
    std::atomic<int> arrived = 0;
    pool.ParallelFor(4, 4, [&](int64_t /*task*/) {
      ++arrived;
      EXPECT_TRUE(Eventually([&] { return arrived == 4; }));
    });
  }
}

TEST(ThreadPool, ACallerDoesNotWaitForAnothersJob) {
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
