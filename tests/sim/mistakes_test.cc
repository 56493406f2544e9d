// Each test runs a broken kernel, and then its correct twin on the same device.

#include <gmock/gmock.h>

#include "tests/sim/simulator.h"

namespace sj {
namespace {

using testing::Contains;
using testing::Each;
using testing::ElementsAre;

class SimCatches : public testing::TestWithParam<uint32_t> {
 protected:
  Simulator sim_{"sim", GetParam()};
};

INSTANTIATE_TEST_SUITE_P(Seeds, SimCatches, testing::Values(1, 2, 3));

TEST_P(SimCatches, AMissingBarrier) {
  sim_.Allocate(256);
  EXPECT_THAT(sim_.RunBroken("reverse"),
              Finds("^sj_reverse on sim: block 0, thread [0-9]+ .* in a race"));
  ASSERT_THAT(sim_.Run("reverse"), Succeeds());
  for (int i = 0; i < 256; ++i) EXPECT_EQ(sim_.data()[i], 255 - i);
}

TEST_P(SimCatches, UninitialisedSharedMemory) {
  sim_.AllocateZeros(1);
  EXPECT_THAT(sim_.RunBroken("count_in_shared"), Finds("nothing has written"));
  ASSERT_THAT(sim_.Run("count_in_shared", {9, 64}), Succeeds());
  EXPECT_EQ(sim_.data()[0], 9 * 64);
}

TEST_P(SimCatches, AnOverrunOfSharedMemory) {
  EXPECT_THAT(sim_.RunBroken("overrun_shared"),
              Finds("thread 255 writes shared memory out of bounds"));
  EXPECT_THAT(sim_.Run("overrun_shared"), Succeeds());
}

TEST_P(SimCatches, AnOverrunOfTheSharedMemoryThatALaunchAskedFor) {
  EXPECT_THAT(sim_.RunBroken("overrun_sized_shared", {1, 64, 256}),
              Finds("thread 63 writes shared memory out of bounds"));
  EXPECT_THAT(sim_.Run("overrun_sized_shared", {1, 64, 256}), Succeeds());
}

TEST_P(SimCatches, BreachesOfTheRulesForFragments) {
  EXPECT_THAT(sim_.RunBroken("store_apart", {1, 32}),
              Finds("other arguments than the rest"));
  EXPECT_THAT(sim_.Run("store_apart", {1, 32}), Succeeds());
  EXPECT_THAT(sim_.RunBroken("store_misaligned", {1, 32}),
              Finds("misaligned by 16"));
  EXPECT_THAT(sim_.Run("store_misaligned", {1, 32}), Succeeds());
}

TEST_P(SimCatches, TooMuchSharedMemory) {
  EXPECT_THAT(sim_.RunBroken("fill_shared"), Finds("more shared memory"));
  EXPECT_THAT(sim_.Run("fill_shared"), Succeeds());
}

TEST_P(SimCatches, ABarrierThatSomeThreadsSkip) {
  sim_.Allocate(100);
  EXPECT_THAT(sim_.RunBroken("leave_early"),
              Finds("divergent barrier.*only 100 of 256"));
  ASSERT_THAT(sim_.Run("leave_early"), Succeeds());
  EXPECT_THAT(sim_.data(), Each(1));
}

TEST_P(SimCatches, ThreadsAtDifferentBarriers) {
  EXPECT_THAT(sim_.RunBroken("two_barriers"),
              Finds("divergent barrier.*other threads wait on line"));
  EXPECT_THAT(sim_.Run("two_barriers", {2, 256}), Succeeds());
}

TEST_P(SimCatches, ADivergentShuffle) {
  EXPECT_THAT(sim_.RunBroken("shuffle_some"), Finds("part of its warp skips"));
  EXPECT_THAT(sim_.Run("shuffle_some"), Succeeds());
}

TEST_P(SimCatches, AShuffleBeyondTheWarp) {
  EXPECT_THAT(sim_.RunBroken("shuffle_far"), Finds("mask 32 in a warp of 32"));
  EXPECT_THAT(sim_.Run("shuffle_far"), Succeeds());
}

TEST_P(SimCatches, ALiteral32OnlyWithWideWarps) {
  const auto sums = [](Simulator& sim, bool broken) {
    sim.AllocateZeros(2);
    EXPECT_THAT(sim.Run("sum_by_warps", {1, 256}, broken), Succeeds());
    return sim.data();
  };
  constexpr int kSum = 255 * 256 / 2;
  Simulator wide("sim:wave64", GetParam());
  EXPECT_THAT(sums(sim_, true), Each(kSum));
  EXPECT_THAT(sums(wide, true), Each(testing::Lt(kSum)));
  EXPECT_THAT(sums(wide, false), Each(kSum));
}

TEST_P(SimCatches, AnUnwrittenTail) {
  constexpr int32_t kPoisoned = 0x7b7b7b7b;
  sim_.Allocate(6);
  ASSERT_THAT(sim_.RunBroken("fill_with_tail"), Succeeds());
  EXPECT_THAT(sim_.data(), ElementsAre(1, 1, 1, 1, kPoisoned, kPoisoned));
  ASSERT_THAT(sim_.Run("fill_with_tail"), Succeeds());
  EXPECT_THAT(sim_.data(), Each(1));
}

TEST_P(SimCatches, AnOverrunBeforeItHappens) {
  sim_.Allocate(300);
  EXPECT_THAT(sim_.RunBroken("fill", {2, 256}),
              Finds("block 1, thread 44 writes 4 bytes at offset 1200 of a "
                    "buffer of 1200 bytes"));
  EXPECT_EQ(*sim_.data().end(), 0);
  ASSERT_THAT(sim_.Run("fill", {2, 256}), Succeeds());
  EXPECT_THAT(sim_.data(), Each(1));
}

TEST_P(SimCatches, AnUnderrun) {
  sim_.Allocate(2);
  EXPECT_THAT(sim_.RunBroken("copy_previous"),
              Finds("reads 4 bytes at offset -4"));
  EXPECT_THAT(sim_.Run("copy_previous"), Succeeds());
}

TEST_P(SimCatches, APackThatStraddlesTheEnd) {
  sim_.Allocate(7);
  EXPECT_THAT(sim_.Run("copy_pack"), Finds("reads 16 bytes at offset 16"));
}

TEST_P(SimCatches, ANullPointer) {
  EXPECT_THAT(sim_.Run("increment"), Finds("the unmapped address 0x0"));
}

TEST_P(SimCatches, AMisalignedPack) {
  sim_.AllocateZeros(12);
  sim_.data()[7] = 7;
  EXPECT_THAT(sim_.RunBroken("copy_pack"),
              Finds("16-byte access that is misaligned by 4"));
  ASSERT_THAT(sim_.Run("copy_pack"), Succeeds());
  EXPECT_THAT(sim_.data().first(4), ElementsAre(0, 0, 0, 7));
}

TEST_P(SimCatches, ADivisionByZero) {
  EXPECT_THAT(sim_.Run("divide"), Finds("divides by zero"));
  sim_.Allocate(3);
  ASSERT_THAT(sim_.Run("divide"), Succeeds());
  EXPECT_THAT(sim_.data(), Contains(4));
}

TEST_P(SimCatches, UpdatesLostBetweenThreads) {
  sim_.AllocateZeros(1);
  ASSERT_THAT(sim_.RunBroken("increment"), Succeeds());
  EXPECT_LT(std::exchange(sim_.data()[0], 0), 256);
  ASSERT_THAT(sim_.Run("increment"), Succeeds());
  EXPECT_EQ(sim_.data()[0], 256);
}

TEST_P(SimCatches, UpdatesLostBetweenBlocks) {
  sim_.AllocateZeros(1);
  ASSERT_THAT(sim_.RunBroken("increment_by_block", {100, 32}), Succeeds());
  EXPECT_LT(std::exchange(sim_.data()[0], 0), 100);
  ASSERT_THAT(sim_.Run("increment_by_block", {100, 32}), Succeeds());
  EXPECT_EQ(sim_.data()[0], 100);
}

TEST_P(SimCatches, ASpinLock) {
  sim_.AllocateZeros(2);
  EXPECT_THAT(sim_.RunBroken("increment_under_lock"), Finds("hangs"));
  sim_.AllocateZeros(2);
  ASSERT_THAT(sim_.Run("increment_under_lock"), Succeeds());
  EXPECT_EQ(sim_.data()[0], 256);
}

TEST_P(SimCatches, AnEndlessLoopThatTouchesNoMemory) {
  sim_.Allocate(101);
  EXPECT_THAT(sim_.RunBroken("count_up"), Finds("hangs"));
  EXPECT_THAT(sim_.Run("count_up"), Succeeds());
}

}  // namespace
}  // namespace sj
