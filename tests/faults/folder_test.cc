// Cache folders that cannot be written, or cannot be trusted.

#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <string>

#include "tests/faults/fixture.h"

namespace sj {
namespace {

constexpr uid_t kNobody = 65534;

// From now on the kernel refuses this system call with `error`, if its third
// argument is at least `min_size`.
void FailSystemCall(uint32_t call, uint32_t error, uint32_t min_size = 0) {
  std::array<sock_filter, 6> filter = {{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[2])),
      BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, min_size, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog program = {filter.size(), filter.data()};
  ASSERT_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
  ASSERT_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
}

class FolderFaults : public Faults {
 protected:
  // Longer than any message, and shorter than any entry.
  static constexpr uint32_t kLongWrite = 1000;

  // `fault` strikes a host that has been running.
  void ExpectOneWarning(const std::function<void()>& fault,
                        const std::string& reason) const {
    InChild([&] {
      Host host(settings_);
      Must(host.Serve<int32_t>());
      fault();
      SJ_EXPECT_OK(host.Serve<float>());
      SJ_EXPECT_OK(host.Serve<double>());
      EXPECT_THAT(host.warnings(), ElementsAre(HasSubstr(reason)));
    });
    EXPECT_LE(cache_.Names().size(), 1);
  }

  void ExpectPrecompileFails(const std::function<void()>& fault,
                             const std::string& reason) const {
    const CommandResult result = Precompile(fault);
    EXPECT_EQ(result.status, 1);
    EXPECT_THAT(result.err, HasSubstr(reason));
  }

  void ExpectOnlyPrecompileFails(const std::function<void()>& fault,
                                 const std::string& reason) const {
    ExpectOneWarning(fault, reason);
    ExpectPrecompileFails(fault, reason);
  }

  // A sound entry is there, but is not run.
  void ExpectNotUsed() {
    Host host(settings_);
    SJ_EXPECT_OK(host.Serve());
    EXPECT_EQ(host.compiles(), 1);
    EXPECT_THAT(host.warnings(),
                ElementsAre(AllOf(HasSubstr(cache_.path().string()),
                                  HasSubstr("entries are code"),
                                  HasSubstr("set SHAPEJIT_CACHE_DIR"))));
  }
};

TEST_F(FolderFaults, DiskFull) {
  ExpectOnlyPrecompileFails(
      [] { FailSystemCall(SYS_write, ENOSPC, kLongWrite); }, "No space left");
}

TEST_F(FolderFaults, FileSizeLimit) {
  ExpectOnlyPrecompileFails(
      [] {
        const rlimit limit = {kLongWrite, kLongWrite};
        setrlimit(RLIMIT_FSIZE, &limit);
      },
      "ulimit -f");
}

TEST_F(FolderFaults, InputOutputError) {
  ExpectOnlyPrecompileFails([] { FailSystemCall(SYS_renameat, EIO); },
                            "Input/output error");
}

// As NFS reports a write that failed.
TEST_F(FolderFaults, ErrorOnClose) {
  ExpectOneWarning([] { FailSystemCall(SYS_close, EDQUOT); }, "quota exceeded");
}

TEST_F(FolderFaults, ErrorOnRead) {
  ServeAfresh();
  InChild([&] {
    Host host(settings_);
    Must(host.Serve<int32_t>());
    FailSystemCall(SYS_read, EIO, kLongWrite);
    SJ_EXPECT_OK(host.Serve());
    EXPECT_EQ(host.compiles(), 2);
    EXPECT_THAT(host.warnings(), ElementsAre(HasSubstr("Input/output error")));
  });
}

TEST_F(FolderFaults, ReadOnly) {
  // Root ignores permissions, unless it gives up its id or that capability.
  const auto make_read_only = [&] {
    chmod(cache_.path().c_str(), 0555);
    if (geteuid() == 0) {
      ASSERT_EQ(seteuid(kNobody), 0);
    }
  };
  ExpectOneWarning(make_read_only, "Permission denied");
  ExpectPrecompileFails([] { prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE); },
                        "Permission denied");
  InChild([&] {
    make_read_only();
    EXPECT_EQ(ServeAfresh<int32_t>(), 0);
  });
  chmod(cache_.path().c_str(), 0700);
}

TEST_F(FolderFaults, NoHome) {
  const auto forget_home = [] {
    for (const char* name : {"SHAPEJIT_CACHE_DIR", "XDG_CACHE_HOME", "HOME"}) {
      unsetenv(name);
    }
  };
  InChild([&] {
    forget_home();
    settings_ = Must(Settings::Resolve({}));
    ExpectOnlyPrecompileFails(forget_home, "set SHAPEJIT_CACHE_DIR or HOME");
  });
}

TEST_F(FolderFaults, DeletedWhileRunning) {
  Host host(settings_);
  Must(host.Serve());
  fs::remove_all(cache_.path());
  SJ_EXPECT_OK(host.Serve());
  SJ_EXPECT_OK(host.Serve<double>());
  EXPECT_THAT(host.warnings(), IsEmpty());
  EXPECT_EQ(cache_.Names().size(), 1);
  EXPECT_EQ(fs::status(cache_.path()).permissions(), fs::perms::owner_all);
}

TEST_F(FolderFaults, OthersCanWrite) {
  ServeAfresh();
  for (const mode_t mode : {0775, 01777}) {
    chmod(cache_.path().c_str(), mode);
    ExpectNotUsed();
  }
  ExpectPrecompileFails({}, "entries are code");
}

TEST_F(FolderFaults, BelongsToAnotherUser) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can give a folder away";
  ServeAfresh();
  ASSERT_EQ(chown(cache_.path().c_str(), kNobody, kNobody), 0);
  ExpectNotUsed();
}

}  // namespace
}  // namespace sj
