// What an engine brings to the library: an allocator, threads, and a model.

#ifndef SHAPEJIT_TESTS_GUEST_ENGINE_H_
#define SHAPEJIT_TESTS_GUEST_ENGINE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <map>
#include <mutex>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "shapejit/shapejit.hpp"
#include "tests/support/concurrency.h"

namespace shapejit::guest {

using Floats = std::vector<float>;
using Ids = std::vector<int64_t>;

// Enough elements for an operator to use several threads.
inline constexpr int64_t kLarge = 1 << 18;

inline auto FailsWith(sj_error_code code, const char* part) {
  return testing::Throws<Error>(testing::AllOf(
      testing::Property(&Error::code, code),
      testing::Property(&Error::what, testing::HasSubstr(part))));
}

// Fails the test unless all that it hands out comes back, once.
class Allocator {
 public:
  ~Allocator() { EXPECT_THAT(live_, testing::IsEmpty()); }

  sj_runtime_options Serve(sj_runtime_options options = {}) {
    options.allocator_context = this;
    options.allocate = [](void* self, sj_location where, size_t bytes) {
      EXPECT_EQ(where.type, SJ_HOST);
      return static_cast<Allocator*>(self)->Allocate(bytes);
    };
    options.deallocate = [](void* self, sj_location /*where*/, void* data) {
      static_cast<Allocator*>(self)->Deallocate(data);
    };
    return options;
  }

  size_t live_bytes() {
    const std::lock_guard lock(mutex_);
    size_t bytes = 0;
    for (const auto& [data, size] : live_) bytes += size;
    return bytes;
  }

  bool Owns(void* data) {
    const std::lock_guard lock(mutex_);
    return live_.contains(data);
  }

 private:
  void* Allocate(size_t bytes) {
    EXPECT_GT(bytes, 0);
    void* data = nullptr;
    if (posix_memalign(&data, SJ_ALIGNMENT, bytes) != 0) return nullptr;
    const std::lock_guard lock(mutex_);
    live_[data] = bytes;
    return data;
  }

  void Deallocate(void* data) {
    const std::lock_guard lock(mutex_);
    ASSERT_EQ(live_.erase(data), 1);
    std::free(data);
  }

  std::mutex mutex_;
  std::map<void*, size_t> live_;
};

// A parallel-for that is given each loop as a count and a body.
class Pool {
 public:
  using Body = std::function<void(int64_t)>;
  using Loop = std::function<void(int64_t count, const Body&)>;

  // The last task first, and none on the calling thread.
  static void OnOtherThreads(int64_t count, const Body& body) {
    std::atomic<int64_t> left = count;
    sj::OnThreads(3, [&](int /*thread*/) {
      for (int64_t task = --left; task >= 0; task = --left) body(task);
    });
  }

  sj_runtime_options Serve(sj_runtime_options options = {}) {
    options.num_threads = 3;
    options.parallel_context = this;
    options.parallel_for = [](void* self, int64_t count,
                              void (*task)(void*, int64_t), void* argument) {
      Pool& pool = *static_cast<Pool*>(self);
      ++pool.loops;
      pool.loop(count, [&](int64_t index) { task(argument, index); });
    };
    return options;
  }

  Loop loop = OnOtherThreads;
  std::atomic<int> loops = 0;
};

// One request to a model that needs a workspace. All its sums are exact.
struct Request {
  static constexpr int64_t kBins = 8;

  static Program Model() {
    Program program;
    const Value ids = program.Input("i64[n]");
    const Value parts = program.Call("fmod", {program.Input("f32[n]"), 4});
    program.Output(program.Call("bincount", {ids, parts, {"length", kBins}}));
    return program;
  }

  explicit Request(int64_t size) {
    for (int64_t i = 0; i < size; ++i) {
      ids.push_back(i % 11 % kBins);
      weights.push_back(static_cast<float>(i % 13));
      expected[ids.back()] += static_cast<float>(i % 13 % 4);
    }
  }

  // With the request's own output and workspace.
  const Floats& RunOn(const Plan& plan, const Stream& stream = {}) {
    workspace.resize(plan.WorkspaceBytes({ids, weights}));
    sums.assign(kBins, -1);
    plan.RunInto({ids, weights}, {sums}, workspace.data(), workspace.size(),
                 stream);
    return sums;
  }

  Ids ids;
  Floats weights;
  Floats expected = Floats(kBins);
  Floats sums = Floats(kBins);
  std::vector<std::byte> workspace;
};

}  // namespace shapejit::guest

#endif  // SHAPEJIT_TESTS_GUEST_ENGINE_H_
