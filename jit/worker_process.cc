#include "jit/worker_process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "jit/workers/protocol.h"
#include "runtime/cpu/cores.h"

namespace sj {
namespace {

constexpr off_t kMaxOutputShown = 4096;

// Out of the way of the descriptors that the child is given, which a host that
// has closed its standard streams would otherwise hand out.
File AboveStandardStreams(const File& file) {
  return File(fcntl(file.descriptor(), F_DUPFD_CLOEXEC, kWorkerSocket + 1));
}

// posix_spawn, because fork would copy the page tables of a large host. Returns
// an error number.
int Spawn(std::vector<std::string>& command, const File& socket,
          const File& output, pid_t& pid) {
  posix_spawn_file_actions_t actions;
  posix_spawnattr_t attributes;
  posix_spawn_file_actions_init(&actions);
  posix_spawnattr_init(&attributes);
  const absl::Cleanup destroy = [&] {
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
  };
  posix_spawn_file_actions_addopen(&actions, 0, "/", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, output.descriptor(), 1);
  posix_spawn_file_actions_adddup2(&actions, output.descriptor(), 2);
  posix_spawn_file_actions_adddup2(&actions, socket.descriptor(),
                                   kWorkerSocket);

  // In a group of its own, it does not get the Ctrl-C meant for the host.
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);

  std::vector<char*> argv(command.size() + 1);
  std::ranges::transform(command, argv.begin(),
                         [](std::string& word) { return word.data(); });
  return posix_spawn(&pid, argv[0], &actions, &attributes, argv.data(),
                     environ);
}

std::string DescribeEnd(std::optional<int> status) {
  if (!status) return "ended";
  if (WIFEXITED(*status)) {
    return absl::StrCat("exited with status ", WEXITSTATUS(*status));
  }
  return absl::StrCat("was ended by signal ", WTERMSIG(*status));
}

}  // namespace

absl::StatusOr<std::unique_ptr<WorkerProcess>> WorkerProcess::Start(
    absl::string_view role, std::vector<std::string> command) {
  const std::string name = absl::StrCat("the ", role, " worker ", command[0]);
  const std::string failure = "cannot start " + name;
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return SystemError(kCompileError, failure);
  }
  File ours = AboveStandardStreams(File(ends[0]));
  const File theirs = AboveStandardStreams(File(ends[1]));
  File output =
      AboveStandardStreams(File(memfd_create("shapejit-worker", MFD_CLOEXEC)));
  if (!ours.is_open() || !theirs.is_open() || !output.is_open()) {
    return Error(kCompileError, failure, ": no file descriptors are left");
  }
  // With room for a whole request, the next worker starts while this one loads.
  constexpr int kRequestBytes = 1 << 20;
  setsockopt(ours.descriptor(), SOL_SOCKET, SO_SNDBUF, &kRequestBytes,
             sizeof(kRequestBytes));
  const CoreSet cores = CoreSet::OfProcess();
  pid_t pid = 0;
  errno = Spawn(command, theirs, output, pid);
  if (errno != 0) return SystemError(kCompileError, failure);
  // The calling thread may be pinned to a single core.
  cores.ApplyTo(pid);
  return std::unique_ptr<WorkerProcess>(
      new WorkerProcess(name, pid, std::move(ours), std::move(output)));
}

WorkerProcess::WorkerProcess(std::string name, pid_t pid, File socket,
                             File output)
    : name_(std::move(name)),
      pid_(pid),
      socket_(std::move(socket)),
      output_(std::move(output)) {}

bool WorkerProcess::IsSilent() const {
  pollfd watched = {.fd = socket(), .events = POLLIN, .revents = 0};
  return pid_ != 0 && poll(&watched, 1, 0) == 0;
}

std::string WorkerProcess::Abandon(std::optional<std::string> lateness) {
  const std::string end = DescribeEnd(Stop()) + " without an answer";
  const std::string output = LastOutput();
  return absl::StrCat(name_, " ", std::move(lateness).value_or(end),
                      output.empty() ? "" : ":\n", output);
}

std::optional<int> WorkerProcess::Stop() {
  const pid_t pid = std::exchange(pid_, 0);
  if (pid == 0) return std::nullopt;
  // If the host has reaped it, the id may be another process's by now.
  int status = 0;
  pid_t reaped = waitpid(pid, &status, WNOHANG);
  if (reaped == 0) {
    kill(-pid, SIGKILL);
    reaped = TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
  }
  return reaped == pid ? std::optional(status) : std::nullopt;
}

std::string WorkerProcess::LastOutput() const {
  const off_t size = lseek(output_.descriptor(), 0, SEEK_END);
  std::string text(kMaxOutputShown, '\0');
  const ssize_t count = pread(output_.descriptor(), text.data(), text.size(),
                              std::max<off_t>(size - kMaxOutputShown, 0));
  text.resize(std::max<ssize_t>(count, 0));
  absl::StripAsciiWhitespace(&text);
  return text;
}

}  // namespace sj
