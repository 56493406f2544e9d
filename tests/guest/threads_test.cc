// The library's own threads, and many of the caller's at once.

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <optional>
#include <set>
#include <string>
#include <thread>

#include "runtime/cpu/cores.h"
#include "tests/guest/engine.h"
#include "tests/guest/processes.h"

namespace shapejit::guest {
namespace {

// Empty unless all are asleep. It changes whenever one of them wakes.
std::string SleepsOf(const std::set<pid_t>& threads) {
  std::string sleeps;
  for (const pid_t thread : threads) {
    if (!StatusOf(thread, "State").starts_with('S')) return "";
    sleeps += StatusOf(thread, "voluntary_ctxt_switches") + " ";
  }
  return sleeps;
}

TEST(OwnThreads, StartWhenNeededSleepWhenIdleAndEndWithTheRuntime) {
  const int cores = sj::CoreSet::OfProcess().count();
  if (cores < 2) GTEST_SKIP() << "there is one core";
  // A sanitizer starts a thread of its own along with the first.
  std::jthread([] {}).join();
  const std::set<pid_t> before = Threads();
  std::optional<Device> device(std::in_place, Runtime({.num_threads = 3}));
  EXPECT_THAT(ThreadsSince(before), testing::IsEmpty());
  EXPECT_THAT(Children(), testing::IsEmpty());

  Request request(kLarge);
  EXPECT_EQ(request.RunOn(Plan(*device, Request::Model())), request.expected);
  std::set<pid_t> helpers;
  EXPECT_TRUE(sj::Eventually([&] {
    helpers = ThreadsSince(before);
    const std::string sleeps = SleepsOf(helpers);
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    return !sleeps.empty() && SleepsOf(helpers) == sleeps;
  }));
  EXPECT_EQ(helpers.size(), std::min(cores, 3) - 1);
  for (const pid_t helper : helpers) {
    const auto blocked = std::stoull(StatusOf(helper, "SigBlk"), nullptr, 16);
    EXPECT_EQ(blocked >> (SIGINT - 1) & 1, 1);
  }

  device.reset();
  EXPECT_TRUE(sj::Eventually([&] { return ThreadsSince(before).empty(); }));
  EXPECT_THAT(Children(), testing::IsEmpty());
}

TEST(ManyThreads, ShareOnePlan) {
  const Device device(Runtime({.num_threads = 3}));
  const Plan plan(device, Request::Model());
  sj::OnThreads(8, [&](int thread) {
    Request request(thread % 2 == 0 ? kLarge + thread : thread);
    const Stream stream = thread < 4 ? Stream() : device.CreateStream();
    EXPECT_THAT(plan.Describe(), testing::HasSubstr("bincount"));
    for (int i = 0; i < 20; ++i) {
      ASSERT_EQ(request.RunOn(plan, stream), request.expected);
    }
  });
}

TEST(ManyThreads, ShareAProgramADeviceAndItsScratchMemory) {
  Allocator allocator;
  const Runtime runtime(allocator.Serve({.num_threads = 3}));
  const Program program = Request::Model();
  sj::OnThreads(6, [&](int thread) {
    const Device device(runtime);
    Request request(100 + thread);
    for (int i = 0; i < 5; ++i) {
      EXPECT_EQ(request.RunOn(Plan(device, program)), request.expected);
      Floats data = {5, 6, 7, 8};
      device.CallInto("fmod", {TensorView(data.data(), {3}), 4},
                      {TensorView(&data[1], {3})});
      EXPECT_EQ(data, (Floats{5, 1, 2, 3}));
      EXPECT_GT(runtime.stats().compiles + runtime.stats().disk_hits, 0);
    }
  });
}

TEST(ManyThreads, MakeAndDestroyRuntimesOfTheirOwn) {
  sj::OnThreads(4, [](int thread) {
    Request request(kLarge);
    for (int i = 0; i < 3; ++i) {
      Allocator allocator;
      const Device device(
          Runtime(allocator.Serve({.num_threads = thread + 1})));
      const Tensor sums = Plan(device, Request::Model())
                              .Run({request.ids, request.weights})
                              .at(0);
      EXPECT_TRUE(allocator.Owns(sums.data()));
      EXPECT_EQ(device.Read<float>(sums), request.expected);
    }
  });
}

TEST(ACancelledThread, FinishesItsCallsFirst) {
  sj::InChild([] {
    Floats result;
    const auto call = [](void* argument) -> void* {
      pthread_cancel(pthread_self());
      {
        const Device device(Runtime({.cache_dir = ""}));
        *static_cast<Floats*>(argument) =
            device.Read<float>(device.Call("fmod", {Floats{5}, 4}));
      }
      // A sanitizer may not survive the unwinding.
      int state = PTHREAD_CANCEL_DISABLE;
      pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
      EXPECT_EQ(state, PTHREAD_CANCEL_ENABLE);
      return nullptr;
    };
    pthread_t thread = {};
    ASSERT_EQ(pthread_create(&thread, nullptr, call, &result), 0);
    pthread_join(thread, nullptr);
    EXPECT_EQ(result, Floats{1});
  });
}

TEST(SeveralRuntimes, ShareNeitherSettingsNorKernelsNorCounters) {
  const Runtime first({.cache_dir = ""});
  const Runtime second({.cache_dir = "", .compile = SJ_COMPILE_NEVER});
  const auto call = [](const Runtime& runtime) {
    Device(runtime).Call("fmod", {Floats{5}, 4});
  };
  call(first);
  EXPECT_THAT([&] { call(second); },
              FailsWith(SJ_ERROR_CACHE_MISS, "compiling is off"));
  EXPECT_EQ(first.stats().compiles, 1);
  EXPECT_EQ(second.stats().compiles, 0);
}

}  // namespace
}  // namespace shapejit::guest
