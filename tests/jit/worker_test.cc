// Workers that misbehave, played by shell scripts.

#include <algorithm>
#include <array>
#include <csignal>
#include <string>
#include <thread>
#include <vector>

#include "runtime/cpu/cores.h"
#include "tests/jit/fixture.h"
#include "tests/support/concurrency.h"

namespace sj {
namespace {

class WorkerTest : public JitTest {
 protected:
  WorkerTest() { options_.worker_folder = folder_.path(); }

  // The worker notes its id, runs `script` in its folder, and then becomes the
  // real one.
  void SetWorker(const std::string& script) {
    const std::string file = folder_ / "shapejit-clang";
    fs::remove(file);
    fs::remove(folder_ / "real");
    fs::create_symlink(DefaultWorkerFolder() / "shapejit-clang",
                       folder_ / "real");
    WriteFile(file, "#!/bin/sh\ncd \"${0%/*}\"\necho $$ >pid\n" + script +
                        "\nexec ./real\n");
    fs::permissions(file, fs::perms::owner_all);
  }

  pid_t LastWorker() const { return std::stoi(ReadFile(folder_ / "pid")); }

  static bool HasEnded(pid_t pid) {
    const std::string status = ReadFile(absl::StrCat("/proc/", pid, "/status"));
    return status.empty() || status.find("zombie") != std::string::npos;
  }

  const TempFolder folder_;
};

TEST_F(WorkerTest, EachFailureIsNamedAndThenForgotten) {
  Jit jit(options_);
  SJ_EXPECT_ERROR(Load(jit), kCompileError,
                  folder_ / "shapejit-clang: No such file");
  SetWorker("echo last words >&2; kill -KILL $$");
  SJ_EXPECT_ERROR(Load(jit), kCompileError,
                  "signal 9 without an answer:\nlast words");
  SetWorker("exit 0");
  SJ_EXPECT_ERROR(Load(jit), kCompileError, "status 0 without an answer");
  SetWorker("echo this is no reply >&3; exec cat <&3 >request");
  SJ_EXPECT_ERROR(Load(jit), kCompileError, "without an answer");
  EXPECT_TRUE(HasEnded(LastWorker()));
  // A reply of three empty strings.
  SetWorker("head -c 24 /dev/zero >&3; exec cat <&3 >request");
  SJ_EXPECT_ERROR(Load(jit), kCompileError, "this library expects clang");
  EXPECT_THAT(cache_.Names(), IsEmpty());
  SetWorker("");
  SJ_EXPECT_OK(Load(jit));
}

TEST_F(WorkerTest, AHangEndsAtTheTimeout) {
  SetWorker("exec sleep 600");
  options_.compile_timeout = std::chrono::milliseconds(50);
  Jit jit(options_);
  SJ_EXPECT_ERROR(Load(jit), kCompileError, "gave no answer in 50 ms");
}

TEST_F(WorkerTest, IsKeptForTheNextCompileAndReplacedIfItDies) {
  SetWorker("");
  Jit jit(options_);
  Must(Load(jit));
  const pid_t first = LastWorker();
  Must(Load(jit, Spec(Fact::Exactly(1))));
  ASSERT_EQ(LastWorker(), first);
  kill(first, SIGKILL);
  // As a host that reaps all its children would.
  ASSERT_EQ(ExitStatusOf(first), 128 + SIGKILL);
  SJ_EXPECT_OK(Load(jit, Spec(Fact::Exactly(2))));
}

TEST_F(WorkerTest, APlanHasOneForEachCoreAndTheyWorkSideBySide) {
  std::vector<KernelSpec> specs;
  std::vector<KernelRequest> requests(4);
  specs.reserve(requests.size());
  for (KernelRequest& request : requests) {
    request = {&specs.emplace_back(Spec(Fact::Exactly(std::ssize(specs)))), ""};
  }
  const int workers = std::min(UsableCores(), 4);
  // None answers until all have started.
  SetWorker(absl::StrCat("echo >>started; until [ $(wc -l <started) -ge ",
                         workers, " ]; do sleep 0.01; done"));
  Jit jit(options_);
  SJ_EXPECT_OK(jit.LoadAll(requests, *device_));
  EXPECT_EQ(ReadFile(folder_ / "started").size(), workers);
  EXPECT_EQ(jit.stats().compiles, 4);
}

TEST_F(WorkerTest, IfNoSecondCanStartTheFirstDoesItsWork) {
  SetWorker("");
  Jit jit(options_);
  Must(Load(jit));
  fs::remove(folder_ / "shapejit-clang");
  const KernelSpec one = Spec(Fact::Exactly(1));
  const KernelSpec two = Spec(Fact::Exactly(2));
  SJ_EXPECT_OK(jit.LoadAll({{&one, ""}, {&two, ""}}, *device_));
  EXPECT_EQ(jit.stats().compiles, 3);
}

TEST_F(WorkerTest, AHangHoldsUpNoOtherWorkersReply) {
  if (UsableCores() < 2) GTEST_SKIP() << "there is only one core";
  // The first answers only once the kernels of the other are stored.
  SetWorker(absl::StrCat("mkdir first && until [ $(ls ", cache_.path().string(),
                         " | wc -l) -ge 2 ]; do sleep 0.01; done"));
  const std::array specs = {Spec(), Spec(Fact::Exactly(1)),
                            Spec(Fact::Exactly(2))};
  Jit jit(options_);
  SJ_EXPECT_OK(jit.LoadAll({{&specs[0], ""}, {&specs[1], ""}, {&specs[2], ""}},
                           *device_));
}

TEST_F(WorkerTest, EndsWithItsJit) {
  SetWorker("");
  {
    Jit jit(options_);
    Must(Load(jit));
    EXPECT_FALSE(HasEnded(LastWorker()));
  }
  EXPECT_TRUE(HasEnded(LastWorker()));
}

TEST_F(WorkerTest, EndsWithAHostThatIsKilled) {
  SetWorker("");
  const pid_t host = StartChild([&] {
    Jit jit(options_);
    Must(Load(jit));
    (void)raise(SIGKILL);
  });
  ASSERT_EQ(ExitStatusOf(host), 128 + SIGKILL);
  EXPECT_TRUE(Eventually([&] { return HasEnded(LastWorker()); }));
}

TEST_F(WorkerTest, ServesAHostWithNoStandardStreamsThatIgnoresChildren) {
  SetWorker("");
  InChild([&] {
    (void)signal(SIGCHLD, SIG_IGN);
    for (const int descriptor : {0, 1, 2}) close(descriptor);
    Jit jit(options_);
    SJ_EXPECT_OK(Load(jit));
  });
}

TEST_F(WorkerTest, ACompileHoldsUpNeitherOtherKeysNorAFork) {
  // The first worker waits for as long as the folder `busy` exists.
  SetWorker("mkdir busy && while [ -d busy ]; do sleep 0.01; done");
  Jit jit(options_);
  const std::jthread compiling([&] { SJ_EXPECT_OK(Load(jit)); });
  ASSERT_TRUE(Eventually([&] { return fs::exists(folder_ / "busy"); }));
  SJ_EXPECT_OK(Load(jit, Spec(Fact::Exactly(1))));
  InChild([&] { SJ_EXPECT_OK(Load(jit)); });
  fs::remove(folder_ / "busy");
}

}  // namespace
}  // namespace sj
