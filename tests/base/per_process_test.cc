#include "base/per_process.h"

#include <atomic>

#include "tests/support/concurrency.h"
#include "tests/support/matchers.h"

namespace sj {
namespace {

TEST(PerProcess, IsSharedByThreadsButNotByForks) {
  PerProcess<std::atomic<int>> count;
  OnThreads(8, [&](int /*thread*/) { ++count.Get(); });
  InChild([&] { EXPECT_EQ(count.Get().load(), 0); });
  EXPECT_EQ(count.Get().load(), 8);
}

}  // namespace
}  // namespace sj
