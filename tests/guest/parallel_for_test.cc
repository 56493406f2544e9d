#include <cfenv>
#include <set>
#include <stdexcept>

#include "tests/guest/engine.h"
#include "tests/guest/processes.h"

namespace shapejit::guest {
namespace {

class CallersThreads : public testing::Test {
 protected:
  Pool pool_;
  const Device device_{Runtime(pool_.Serve())};
  const Plan plan_{device_, Request::Model()};
  Request request_{kLarge};
};

TEST_F(CallersThreads, RunLargeKernelsInAnyOrderAndAreSparedSmallOnes) {
  pool_.loops = 0;
  Request small(100);
  EXPECT_EQ(small.RunOn(plan_), small.expected);
  EXPECT_EQ(pool_.loops, 0);
  EXPECT_EQ(request_.RunOn(plan_), request_.expected);
  EXPECT_GT(pool_.loops, 0);
}

TEST_F(CallersThreads, AreTheOnlyOnesEvenDuringACompile) {
  pool_.loop = [](int64_t count, const Pool::Body& body) {
    for (int64_t task = 0; task < count; ++task) body(task);
  };
  // The log is written from within a compile, where a passing thread would
  // show.
  struct Watch {
    std::set<pid_t> before = Threads();
    int looks = 0;
  } watch;
  const auto look = [](void* context, int32_t, const char*) {
    auto& [before, looks] = *static_cast<Watch*>(context);
    EXPECT_THAT(ThreadsSince(before), testing::IsEmpty());
    ++looks;
  };
  const Runtime cold(pool_.Serve({.cache_dir = "",
                                  .log_level = SJ_LOG_INFO,
                                  .log = look,
                                  .log_context = &watch}));
  const Plan plan(Device(cold), Request::Model());
  EXPECT_EQ(request_.RunOn(plan), request_.expected);
  EXPECT_GT(cold.stats().compiles, 1);
  EXPECT_GE(watch.looks, cold.stats().compiles);
  EXPECT_THAT(ThreadsSince(watch.before), testing::IsEmpty());
}

TEST_F(CallersThreads, UseTheCallersFloatModeAndKeepTheirOwn) {
  pool_.loop = [](int64_t count, const Pool::Body& body) {
    Pool::OnOtherThreads(count, [&](int64_t task) {
      std::fesetround(FE_UPWARD);
      body(task);
      EXPECT_EQ(std::fegetround(), FE_UPWARD);
    });
  };
  // 2^24 + 1 lies between two floats.
  const Ids odd(kLarge, (1 << 24) + 1);
  pool_.loops = 0;
  EXPECT_EQ(device_.Read<float>(device_.Call("fmod", {odd, 1e9})),
            Floats(kLarge, 1 << 24));
  EXPECT_GT(pool_.loops, 0);
}

TEST_F(CallersThreads, ThatThrowOrSkipTasksCostAnError) {
  const auto run = [&] { request_.RunOn(plan_); };
  pool_.loop = [](int64_t /*count*/, const Pool::Body& body) {
    body(0);
    throw std::runtime_error("the pool is closed");
  };
  EXPECT_THAT(run, FailsWith(SJ_ERROR_INTERNAL, "the pool is closed"));
  pool_.loop = [](int64_t count, const Pool::Body& body) {
    for (int64_t task = 1; task <= count; ++task) body(task);
  };
  EXPECT_THAT(run, FailsWith(SJ_ERROR_VALUE, "parallel_for ran"));
  pool_.loop = Pool::OnOtherThreads;
  EXPECT_EQ(request_.RunOn(plan_), request_.expected);
}

TEST_F(CallersThreads, MayThemselvesCompileAndRunWithALogThatThrows) {
  const auto fail = [](void*, int32_t, const char*) { throw 1; };
  const Device cold(Runtime(
      pool_.Serve({.cache_dir = "", .log_level = SJ_LOG_INFO, .log = fail})));
  Pool::OnOtherThreads(3, [&](int64_t task) {
    Request request(kLarge + task);
    EXPECT_EQ(request.RunOn(Plan(cold, Request::Model())), request.expected);
  });
}

}  // namespace
}  // namespace shapejit::guest
