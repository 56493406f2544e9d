// Compilers that misbehave, played by shell scripts.

#include <chrono>
#include <cstdint>
#include <string>

#include "jit/toolchain.h"
#include "tests/faults/fixture.h"

namespace sj {
namespace {

class CompilerFaults : public Faults {
 protected:
  void ExpectAllWaitersTold(Host& host, const std::string& words) const {
    OnThreads(
        4, [&](int) { SJ_EXPECT_ERROR(host.Serve(), kCompileError, words); });
    EXPECT_THAT(cache_.Names(), IsEmpty());
  }

  void ExpectRecovery(Host& host) {
    InterceptWorkers("");
    const size_t workers = WorkersHosts().size();
    SJ_EXPECT_OK(host.Serve());
    EXPECT_EQ(WorkersHosts().size(), workers + 1);
  }
};

TEST_F(CompilerFaults, Crashes) {
  InterceptWorkers("echo last words >&2; ulimit -c 0; kill -SEGV $$");
  Host host(settings_);
  ExpectAllWaitersTold(host, "signal 11 without an answer:\nlast words");
  ExpectRecovery(host);
}

TEST_F(CompilerFaults, Hangs) {
  InterceptWorkers("kill -STOP $$");
  settings_.jit.compile_timeout = std::chrono::milliseconds(50);
  Host host(settings_);
  ExpectAllWaitersTold(host, "gave no answer in 50 ms");
  // No real compile is that quick, but it shows that a new worker is sought.
  fs::remove(scratch_ / "shapejit-clang");
  SJ_EXPECT_ERROR(host.Serve(), kCompileError, "cannot start");
}

TEST_F(CompilerFaults, IsMissing) {
  settings_.jit.worker_folder = scratch_.path();
  Host host(settings_);
  ExpectAllWaitersTold(host, scratch_ / "shapejit-clang: No such file");
  ExpectRecovery(host);
}

TEST_F(CompilerFaults, ReturnsNothing) {
  std::string reply;
  for (const std::string& field : {Must(ToolchainFor(HostTarget())).identity,
                                   std::string(), std::string("its log")}) {
    const uint64_t size = field.size();
    reply.append(reinterpret_cast<const char*>(&size), sizeof(size)) += field;
  }
  WriteFile(scratch_ / "reply", reply);
  InterceptWorkers("cat reply >&3; exec cat <&3 >request");
  Host host(settings_);
  ExpectAllWaitersTold(host, "its log");
  ExpectRecovery(host);
}

}  // namespace
}  // namespace sj
