#include "jit/jit.h"

#include <array>
#include <set>

#include "tests/jit/fixture.h"
#include "tests/support/concurrency.h"

namespace sj {
namespace {

// Compiles, disk hits and memory hits.
std::vector<int64_t> Counts(const Jit& jit) {
  const JitStats stats = jit.stats();
  return {stats.compiles, stats.disk_hits, stats.memory_hits};
}

TEST_F(JitTest, CompilesOnceAndSaysWhatAndWhy) {
  const KernelSpec spec = Spec(Fact::Exactly(768));
  Jit first(options_);
  const auto module = Must(Load(first, spec));
  EXPECT_EQ(Must(Load(first, spec)), module);
  EXPECT_THAT(Counts(first), ElementsAre(1, 0, 1));
  EXPECT_GT(first.stats().compile_seconds, 0);

  options_.worker_folder = cache_ / "absent";
  Jit second(options_);
  SJ_EXPECT_OK(Load(second, spec));
  EXPECT_THAT(Counts(second), ElementsAre(0, 1, 0));

  ASSERT_EQ(infos_.size(), 2);
  EXPECT_THAT(infos_[0], testing::MatchesRegex(
                             "compiled a test on cpu:.* .cpu/task.h Size=768. "
                             "in [0-9]+ ms: not in the cache at .*"));
  EXPECT_THAT(infos_[1], HasSubstr("from the disk cache"));
  EXPECT_THAT(warnings_, IsEmpty());
}

TEST_F(JitTest, ThirtyTwoThreadsCompileOnce) {
  Jit jit(options_);
  std::array<std::shared_ptr<const Module>, 32> modules;
  OnThreads(32, [&](int thread) { modules[thread] = Must(Load(jit)); });
  EXPECT_THAT(modules, Each(modules[0]));
  EXPECT_THAT(Counts(jit), ElementsAre(1, 0, 31));
}

TEST_F(JitTest, APlansKernelsAreEachSoughtOnceInEachSource) {
  const std::array specs = {Spec(Fact::Exactly(0)), Spec(Fact::Exactly(1)),
                            Spec(Fact::Exactly(2)), Spec(Fact::Exactly(3))};
  Must(Jit(options_).Store(specs[1], HostTarget(), "a test"));
  Jit jit(options_);
  const auto loaded = Must(Load(jit, specs[0]));
  std::vector<KernelRequest> requests(12);
  for (int i = 0; i < 12; ++i) requests[i] = {&specs[i % 4], "a test"};

  const auto modules = Must(jit.LoadAll(requests, *device_));
  EXPECT_THAT(Counts(jit), ElementsAre(3, 1, 9));
  EXPECT_EQ(modules[0], loaded);
  for (int i = 0; i < 12; ++i) {
    EXPECT_EQ(modules[i], Must(Load(jit, specs[i % 4])));
  }
  EXPECT_EQ(std::set(modules.begin(), modules.end()).size(), 4);
}

TEST_F(JitTest, APlansErrorIsThatOfItsFirstKernelThatFails) {
  const KernelSpec good = Spec();
  const KernelSpec first = Spec().SetClass("T", "First");
  // It has more text, and so is compiled before the others.
  const KernelSpec second =
      Spec().Include("cpu/memory.h").SetClass("T", "Second");
  Jit jit(options_);
  SJ_EXPECT_ERROR(
      jit.LoadAll({{&good, "a"}, {&first, "b"}, {&second, "c"}}, *device_),
      kCompileError, "unknown type name 'First'");
  EXPECT_EQ(cache_.Names().size(), 1);
}

TEST_F(JitTest, WithCompilingOffEachOfAPlansKernelsFindsItsOwnStandIn) {
  const KernelSpec stored = Spec(Fact::Exactly(1));
  const KernelSpec absent = Spec(Fact::Exactly(2));
  Jit compiling(options_);
  Must(Load(compiling));
  Must(Load(compiling, stored));
  options_.allow_compile = false;
  Jit never(options_);
  const auto modules = Must(never.LoadAll(
      {{&absent, "a"}, {&stored, "b"}, {&absent, "c"}}, *device_));
  const auto general = Must(Load(never));
  EXPECT_THAT(modules, ElementsAre(general, testing::Not(general), general));
}

TEST_F(JitTest, DevicesOfOneTargetShareABinary) {
  const auto other = MakeCpuDevice(HostTarget(), 2);
  Jit jit(options_);
  EXPECT_NE(Must(jit.Load(Spec(), *other, "a test")), Must(Load(jit)));
  EXPECT_THAT(Counts(jit), ElementsAre(1, 0, 1));
}

TEST_F(JitTest, ProcessesThatRaceLeaveOneGoodEntry) {
  std::array<pid_t, 4> children{};
  for (pid_t& child : children) {
    child = StartChild([&] {
      Jit jit(options_);
      SJ_EXPECT_OK(Load(jit));
      EXPECT_THAT(warnings_, IsEmpty());
    });
  }
  for (const pid_t child : children) EXPECT_EQ(ExitStatusOf(child), 0);
  EXPECT_EQ(cache_.Names().size(), 1);
  Jit jit(options_);
  SJ_EXPECT_OK(Load(jit));
  EXPECT_THAT(Counts(jit), ElementsAre(0, 1, 0));
}

TEST_F(JitTest, ReplacesADamagedEntry) {
  const auto load_afresh = [&] {
    Jit jit(options_);
    Must(Load(jit));
    return Counts(jit);
  };
  load_afresh();
  fs::resize_file(cache_ / cache_.Names().front(), 200);
  EXPECT_THAT(load_afresh(), ElementsAre(1, 0, 0));
  EXPECT_THAT(infos_.back(), HasSubstr("its checksum is wrong"));
  EXPECT_THAT(load_afresh(), ElementsAre(0, 1, 0));
}

TEST_F(JitTest, AnUnusableFolderCostsOneWarning) {
  fs::permissions(cache_.path(), fs::perms::all);
  Jit jit(options_);
  SJ_EXPECT_OK(Load(jit));
  SJ_EXPECT_OK(Load(jit, Spec(Fact::Exactly(1))));
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr(cache_.path().string())));
  EXPECT_THAT(cache_.Names(), IsEmpty());
}

TEST_F(JitTest, WithCompilingOffTheGeneralKernelStandsIn) {
  Jit compiling(options_);
  options_.allow_compile = false;
  Jit never(options_);
  const KernelSpec special = Spec(Fact::Exactly(768));
  SJ_EXPECT_ERROR(Load(never, special), kCacheMissError,
                  "SHAPEJIT_COMPILE=never");
  Must(Load(compiling));
  EXPECT_EQ(Must(Load(never, special)), Must(Load(never)));
  EXPECT_THAT(Counts(never), ElementsAre(0, 1, 1));
  SJ_EXPECT_ERROR(Load(never, Spec().SetInt("kWidth", 4)), kCacheMissError,
                  "kWidth=4");
}

TEST_F(JitTest, WithCompilingOffAPortableTargetsEntryStandsIn) {
  Must(Jit(options_).Store(Spec(), PortableCpuTargets().back(), "a test"));
  options_.allow_compile = false;
  Jit never(options_);
  SJ_EXPECT_OK(Load(never));
  EXPECT_THAT(Counts(never), ElementsAre(0, 1, 0));

  options_.allow_compile = true;
  Jit compiling(options_);
  SJ_EXPECT_OK(Load(compiling));
  EXPECT_THAT(Counts(compiling), ElementsAre(1, 0, 0));
}

TEST_F(JitTest, UnloadsTheIdleModulesThatWereUsedLongestAgo) {
  options_.max_idle_kernels = 1;
  Jit jit(options_);
  const auto load = [&](int size) {
    return Must(Load(jit, Spec(Fact::Exactly(size))));
  };
  const std::shared_ptr<const Module> held = load(0);
  const std::weak_ptr<const Module> first = load(1);
  const std::weak_ptr<const Module> second = load(2);
  load(1);
  EXPECT_FALSE(second.expired());
  load(3);
  EXPECT_TRUE(second.expired());
  EXPECT_FALSE(first.expired());
  EXPECT_EQ(load(0), held);
  EXPECT_THAT(Counts(jit), ElementsAre(4, 0, 2));
  load(4);
  // Its binary has left memory too.
  load(2);
  EXPECT_THAT(Counts(jit), ElementsAre(5, 1, 2));
}

TEST_F(JitTest, ThreadsMayLoadWhatOthersUnload) {
  options_.max_idle_kernels = 0;
  Jit jit(options_);
  OnThreads(4, [&](int thread) {
    for (int i = 0; i < 50; ++i) {
      const KernelSpec spec = Spec(Fact::Exactly((thread + i) % 3));
      const std::shared_ptr<const Module> module = Must(Load(jit, spec));
      ASSERT_EQ(Must(Load(jit, spec)), module);
    }
  });
  EXPECT_EQ(jit.stats().compiles, 3);
}

TEST_F(JitTest, AFailedCompileGivesTheDiagnosticAndStoresNothing) {
  Jit jit(options_);
  SJ_EXPECT_ERROR(Load(jit, Spec().SetClass("T", "NoSuchClass")), kCompileError,
                  "unknown type name 'NoSuchClass'");
  EXPECT_THAT(cache_.Names(), IsEmpty());
  SJ_EXPECT_OK(Load(jit));
}

TEST_F(JitTest, ParentAndForkBothCompileAfterWarmUp) {
  auto jit = std::make_unique<Jit>(options_);
  Must(Load(*jit));
  InChild([&] {
    SJ_EXPECT_OK(Load(*jit));
    SJ_EXPECT_OK(Load(*jit, Spec(Fact::Exactly(1))));
    jit.reset();
  });
  SJ_EXPECT_OK(Load(*jit, Spec(Fact::Exactly(2))));
  EXPECT_EQ(cache_.Names().size(), 3);
}

}  // namespace
}  // namespace sj
