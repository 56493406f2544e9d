#include <gmock/gmock.h>

#include <cmath>
#include <cstring>
#include <numeric>
#include <thread>
#include <vector>

#include "runtime/devices.h"
#include "tests/sim/simulator.h"

namespace sj {
namespace {

TEST(SimDevice, EveryProfileOpensByName) {
  for (const SimProfile& profile : kSimProfiles) {
    EXPECT_THAT(DeviceNames(), testing::Contains(profile.name));
    const auto device = OpenDevice(profile.name, {});
    ASSERT_THAT(device, Succeeds());
    EXPECT_EQ((*device)->info().name, profile.name);
    EXPECT_TRUE((*device)->info().target.is_gpu());
  }
  EXPECT_THAT(OpenDevice("sim:wave16", {}).status(), Finds("sim:wave64"));
}

TEST(SimDevice, TheSeedDecidesTheOrder) {
  const auto order = [](uint32_t seed) {
    Simulator sim("sim", seed);
    sim.AllocateZeros(1 + 12 * 32);
    EXPECT_THAT(sim.Run("take_ticket", {12, 32}), Succeeds());
    return std::vector(sim.data().begin() + 1, sim.data().end());
  };
  std::vector<int32_t> threads(12 * 32);
  std::iota(threads.begin(), threads.end(), 0);
  const std::vector<int32_t> first = order(7);
  EXPECT_TRUE(std::ranges::is_permutation(first, threads));
  EXPECT_NE(first, threads);
  EXPECT_EQ(first, order(7));
  EXPECT_NE(first, order(8));
}

TEST(SimDevice, RefusesLaunchesBeyondItsLimits) {
  Simulator sim("sim:tiny-grid");
  EXPECT_THAT(sim.Run("fill", {0, 256}), Succeeds());
  EXPECT_THAT(sim.Run("fill", {3, 256}), Succeeds());
  EXPECT_THAT(sim.Run("fill", {4, 256}), Finds("4 blocks; the limit is 3"));
  EXPECT_THAT(sim.Run("fill", {1, 288}), Finds("blocks of 288 threads"));
  EXPECT_THAT(Simulator("sim:wave64").Run("fill", {1, 32}),
              Finds("warps of 64"));
  EXPECT_THAT(sim.Launch(sim.stream(), "fill", {1, 32}, 0),
              Finds("was given 4"));
  EXPECT_THAT(
      sim.Launch(sim.stream(), "fill", {1, 32}, std::array<char, 4097>{}),
      Finds("limit of 4096"));
}

TEST(SimDevice, WideAtomicsCompileOnlyWhereTheyExist) {
  const auto log = [](absl::string_view name) {
    return CompileForSim(
               "#include \"templates/gpu/atomics.h\"\n"
               "void Add(long* sum) { sj::kernel::AtomicAdd(sum, 1); }",
               Simulator(name).device().info().target)
        .log;
  };
  EXPECT_EQ(log("sim"), "");
  EXPECT_THAT(log("sim:no-atomics64"), testing::HasSubstr("no 64-bit atomics"));
}

TEST(SimDevice, AtomicsLoseNothing) {
  struct Totals {
    int32_t max;
    int32_t min;
    uint32_t unsigned_max;
    float subnormals;
    float nan;
    int64_t wide;
    double halves;
  } totals;
  Simulator sim;
  sim.AllocateZeros(sizeof(totals) / sizeof(int32_t));
  ASSERT_THAT(sim.Run("every_atomic", {2, 256}), Succeeds());
  std::memcpy(&totals, sim.data().data(), sizeof(totals));
  EXPECT_EQ(totals.max, 411);
  EXPECT_EQ(totals.min, -100);
  EXPECT_EQ(totals.unsigned_max, UINT32_MAX);
  EXPECT_EQ(totals.subnormals, 0x1p-140F);
  EXPECT_TRUE(std::isnan(totals.nan));
  EXPECT_EQ(totals.wide, int64_t{512} << 32);
  EXPECT_EQ(totals.halves, 256);
}

TEST(SimDevice, ALoopFarLongerThanTheBudgetIsNoHang) {
  Simulator sim("sim:tiny-grid");
  sim.Allocate(4'000'000);
  ASSERT_THAT(sim.Run("fill_with_tail", {3, 256}), Succeeds());
  EXPECT_EQ(std::ranges::count(sim.data(), 1), 4'000'000);
}

TEST(SimDevice, EachStreamKeepsAFaultUntilSynchronised) {
  Simulator sim;
  const auto other = sim.device().CreateStream().value();
  for (const uint32_t source : {5, 6}) {
    ASSERT_THAT(sim.Launch(*other, "report", {2, 64},
                           {.sink = {other->fault_record(), source}}),
                Succeeds());
  }
  EXPECT_EQ(sim.stream().Synchronize({})->source, 0);
  const kernel::Fault fault = other->Synchronize({}).value();
  EXPECT_EQ(fault.source, 5);
  EXPECT_EQ(fault.value, -fault.limit);
  EXPECT_EQ(other->Synchronize({})->source, 0);
}

TEST(SimDevice, CopiesAndFillsStayInBounds) {
  Simulator sim;
  sim.Allocate(2);
  std::array<int32_t, 3> host = {};
  int32_t* const data = sim.data().data();
  EXPECT_THAT(sim.stream().Fill(data, 0, 9), Finds("a fill writes 9 bytes"));
  EXPECT_THAT(sim.stream().Copy(data, &host, 12), Finds("a copy writes"));
  EXPECT_THAT(sim.stream().Copy(&host, data, 12), Finds("a copy reads"));
  ASSERT_THAT(sim.stream().Fill(data, 0xff, 8), Succeeds());
  ASSERT_THAT(sim.stream().Copy(&host, data, 8), Succeeds());
  EXPECT_THAT(host, testing::ElementsAre(-1, -1, 0));
}

TEST(SimDevice, AllocatesGigabytesAndRefusesTheImpossible) {
  Simulator sim;
  sim.Allocate(int64_t{3} << 30);
  int32_t* const last = &sim.data().back();
  EXPECT_THAT(sim.Launch(sim.stream(), "fill", {1, 32}, {last, 1}), Succeeds());
  EXPECT_THAT(sim.Launch(sim.stream(), "fill", {1, 32}, {last, 2}),
              Finds("offset 12884901888"));
  EXPECT_EQ(sim.device().Allocate(SIZE_MAX).status().code(), kMemoryError);
  EXPECT_EQ(sim.device().Allocate(SIZE_MAX / 2).status().code(), kMemoryError);
}

TEST(SimDevice, HostThreadsLaunchAtOnceOnHostMemory) {
  Simulator sim;
  int32_t total = 0;
  const auto launch = [&] {
    EXPECT_THAT(sim.Launch(sim.stream(), "increment", {5, 64}, {&total}),
                Succeeds());
  };
  launch();  // Compiles.
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) thread = std::jthread(launch);
  threads.clear();
  EXPECT_EQ(total, 5 * 5 * 64);
}

}  // namespace
}  // namespace sj
