// A writer that is interrupted before and after each of its system calls.

#include <sys/ptrace.h>
#include <sys/wait.h>

#include <chrono>
#include <csignal>
#include <functional>
#include <optional>
#include <string>

#include "cache/disk_cache.h"
#include "tests/faults/fixture.h"

namespace sj {
namespace {

class WriterFaults : public Faults {
 protected:
  // Takes a real kernel's entry, for which the cache has just enough room.
  WriterFaults() {
    ServeAfresh();
    const CacheFolder folder = Must(CacheFolder::Open(cache_.path()));
    const CacheFile file = Must(folder.List()).at(0);
    key_ = file.key;
    entry_ = Must(folder.Read(key_)).value();
    settings_.jit.cache_max_bytes = file.bytes;
    settings_.jit.allow_compile = false;
  }

  absl::Status Write(const Digest& key) const {
    return DiskCache(cache_.path(), settings_.jit.cache_max_bytes)
        .Write(key, entry_);
  }

  // For each step of a write that also evicts, calls `interrupt` with a traced
  // process that has got that far. The process exits with 0 if it has written.
  void AtEveryStep(const std::function<void(pid_t)>& interrupt) const {
    for (int steps = 0;; ++steps) {
      SCOPED_TRACE(steps);
      Must(Write(Digest::Of({"to be evicted"})));
      const pid_t writer = StartChild([&] {
        if (ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) != 0) _exit(2);
        (void)raise(SIGSTOP);
        _exit(Write(key_).ok() ? 0 : 1);
      });
      int status = 0;
      waitpid(writer, &status, 0);
      ASSERT_TRUE(WIFSTOPPED(status)) << "ptrace is not allowed here";
      for (int step = 0; step < steps; ++step) {
        ptrace(PTRACE_SYSCALL, writer, nullptr, nullptr);
        waitpid(writer, &status, 0);
      }
      if (!WIFSTOPPED(status)) {
        EXPECT_EQ(status, 0);
        return;
      }
      interrupt(writer);
    }
  }

  // It finds the whole entry or none, and the run after it is served.
  void ExpectNextRunCorrect() const {
    const std::optional<Entry> found =
        Must(DiskCache(cache_.path()).Read(key_));
    if (found) {
      EXPECT_TRUE(*found == entry_);
    } else {
      SJ_EXPECT_OK(Write(key_));
    }
    ServeAfresh();
  }

  Digest key_;
  Entry entry_;
};

TEST_F(WriterFaults, KilledAtAnyStep) {
  AtEveryStep([&](pid_t writer) {
    kill(writer, SIGKILL);
    ASSERT_EQ(ExitStatusOf(writer), 128 + SIGKILL);
    ExpectNextRunCorrect();
  });
  // What they left goes once it cannot be a live writer's.
  EXPECT_THAT(cache_.Names(), testing::Contains(testing::EndsWith(".tmp")));
  for (const std::string& name : cache_.Names()) {
    fs::last_write_time(cache_ / name, fs::file_time_type::clock::now() -
                                           std::chrono::hours(1));
  }
  SJ_EXPECT_OK(Write(key_));
  EXPECT_THAT(cache_.Names(), ElementsAre(testing::EndsWith(".kernel")));
}

TEST_F(WriterFaults, StoppedAtAnyStep) {
  AtEveryStep([&](pid_t writer) {
    kill(writer, SIGSTOP);
    ptrace(PTRACE_DETACH, writer, nullptr, nullptr);
    int status = 0;
    waitpid(writer, &status, WUNTRACED);
    // At the last step it is inside exit already.
    if (status == 0) return;
    ASSERT_TRUE(WIFSTOPPED(status));
    ExpectNextRunCorrect();
    kill(writer, SIGCONT);
    EXPECT_EQ(ExitStatusOf(writer), 0);
    ServeAfresh();
    EXPECT_EQ(cache_.Names().size(), 1);
  });
}

TEST_F(WriterFaults, FolderDeletedAtAnyStep) {
  int failed_writes = 0;
  AtEveryStep([&](pid_t writer) {
    fs::remove_all(cache_.path());
    ptrace(PTRACE_DETACH, writer, nullptr, nullptr);
    const int status = ExitStatusOf(writer);
    EXPECT_THAT(status, testing::AnyOf(0, 1));
    failed_writes += status;
    ExpectNextRunCorrect();
  });
  EXPECT_GT(failed_writes, 0);
}

}  // namespace
}  // namespace sj
