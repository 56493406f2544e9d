// Compiler workers end when their host does, and not before.

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <functional>
#include <set>
#include <string>
#include <thread>

#include "jit/worker.h"
#include "tests/guest/engine.h"
#include "tests/guest/processes.h"
#include "tests/support/files.h"

namespace shapejit::guest {
namespace {

// The worker is stuck in a compile, so nothing but its host's end can end it.
void ExpectWorkerToEndAfter(const std::function<void()>& end_host) {
  const sj::TempFolder folder;
  const std::string file = folder / "pid";
  const auto is_compiling = [&] { return sj::ReadFile(file).ends_with('\n'); };
  const pid_t host = sj::StartChild([&] {
    const auto worker = sj::Worker::Start({SJ_STUCK_WORKER, file}).value();
    std::thread([&] {
      worker->Compile({}, 2 * sj::kPatience).IgnoreError();
    }).detach();
    ASSERT_TRUE(sj::Eventually(is_compiling));
    end_host();
  });
  ASSERT_TRUE(sj::Eventually(is_compiling));
  const pid_t worker = std::stoi(sj::ReadFile(file));
  if (!sj::Eventually([&] { return HasEnded(worker); })) {
    ADD_FAILURE() << "the worker outlived its host";
    kill(worker, SIGKILL);
  }
  kill(host, SIGKILL);
  sj::ExitStatusOf(host);
}

TEST(BusyWorker, EndsWhenItsHostExits) {
  ExpectWorkerToEndAfter([] { std::quick_exit(EXIT_SUCCESS); });
}

TEST(BusyWorker, EndsWhenItsHostIsKilled) {
  ExpectWorkerToEndAfter([] { (void)std::raise(SIGKILL); });
}

TEST(BusyWorker, EndsWhenItsHostBecomesAnotherProgram) {
  ExpectWorkerToEndAfter([] {
    alarm(0);
    execlp("sleep", "sleep", "600", nullptr);
  });
}

TEST(BusyWorker, EndsThoughAForkOfItsHostHoldsTheSocket) {
  // The fork lives until this pipe is closed.
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  ExpectWorkerToEndAfter([&] {
    if (fork() != 0) (void)std::raise(SIGKILL);
    close(ends[1]);
    char byte = 0;
    _exit(static_cast<int>(read(ends[0], &byte, 1)));
  });
  close(ends[0]);
  close(ends[1]);
}

TEST(IdleWorker, OutlivesTheThreadThatStartedItButNotItsRuntime) {
  {
    const Device device(Runtime({.cache_dir = ""}));
    pid_t starter = 0;
    std::jthread([&] {
      starter = gettid();
      device.Call("fmod", {Floats{5}, 4});
    }).join();
    const std::set<pid_t> workers = Children();
    ASSERT_EQ(workers.size(), 1);
    ASSERT_TRUE(sj::Eventually([&] { return HasEnded(starter); }));
    device.Call("fmod", {Ids{5}, 4});
    EXPECT_EQ(Children(), workers);
  }
  EXPECT_THAT(Children(), testing::IsEmpty());
}

TEST(IdleWorker, HoldsNoneOfItsHostsFilesOpen) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe2(ends.data(), O_NONBLOCK), 0);
  const Device device(Runtime({.cache_dir = ""}));
  device.Call("fmod", {Floats{5}, 4});
  ASSERT_EQ(Children().size(), 1);
  close(ends[1]);
  char byte = 0;
  EXPECT_EQ(read(ends[0], &byte, 1), 0) << "the pipe still has a writer";
  close(ends[0]);
}

}  // namespace
}  // namespace shapejit::guest
