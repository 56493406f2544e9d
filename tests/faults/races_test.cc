// Threads, processes and forks that want the same kernel.

#include <unistd.h>

#include <array>
#include <memory>
#include <string>
#include <thread>

#include "tests/faults/fixture.h"

namespace sj {
namespace {

// Enough elements for the thread pool to be used.
constexpr int64_t kManyElements = 1 << 19;

TEST_F(Faults, ThirtyTwoThreadsOneColdKey) {
  ServeAfresh<double>();
  HoldWorkers();
  Host host(settings_);
  {
    const std::jthread cold(
        [&] { OnThreads(32, [&](int) { SJ_EXPECT_OK(host.Serve()); }); });
    EXPECT_TRUE(Eventually([&] { return !WorkersHosts().empty(); }));
    // While the compile is held: a hit on disk, and one in memory.
    SJ_EXPECT_OK(host.Serve<double>());
    SJ_EXPECT_OK(host.Serve<double>());
    ReleaseWorkers();
  }
  EXPECT_EQ(host.compiles(), 1);
  EXPECT_EQ(WorkersHosts().size(), 1);
}

TEST_F(Faults, EightProcessesOneColdKey) {
  HoldWorkers();
  std::array<pid_t, 8> hosts{};
  for (pid_t& host : hosts) host = StartChild([&] { ServeAfresh(); });
  EXPECT_TRUE(Eventually([&] { return WorkersHosts().size() == 8; }));
  ReleaseWorkers();
  for (const pid_t host : hosts) EXPECT_EQ(ExitStatusOf(host), 0);
  EXPECT_THAT(cache_.Names(), ElementsAre(testing::EndsWith(".kernel")));
  EXPECT_EQ(ServeAfresh(), 0);
}

TEST_F(Faults, ForkAfterWarmUp) {
  InterceptWorkers("");
  auto host = std::make_unique<Host>(settings_);
  Must(host->Serve(kManyElements));
  InChild([&] {
    SJ_EXPECT_OK(host->Serve(kManyElements));
    SJ_EXPECT_OK(host->Serve<double>(kManyElements));
    EXPECT_EQ(WorkersHosts().back(), absl::StrCat(getpid()));
    host.reset();
  });
  SJ_EXPECT_OK(host->Serve<int32_t>(kManyElements));
  EXPECT_EQ(cache_.Names().size(), 3);
}

TEST_F(Faults, ForkDuringACompile) {
  HoldWorkers();
  auto host = std::make_unique<Host>(settings_);
  const std::jthread compiling([&] { SJ_EXPECT_OK(host->Serve()); });
  EXPECT_TRUE(Eventually([&] { return !WorkersHosts().empty(); }));
  InterceptWorkers("");
  // It wants the very kernel that its parent is still waiting for.
  InChild([&] {
    SJ_EXPECT_OK(host->Serve(kManyElements));
    EXPECT_EQ(WorkersHosts().back(), absl::StrCat(getpid()));
    host.reset();
  });
  EXPECT_EQ(host->compiles(), 0);
  ReleaseWorkers();
}

}  // namespace
}  // namespace sj
