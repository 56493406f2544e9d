#include "jit/worker.h"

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
#include "absl/strings/match.h"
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
  posix_spawn_file_actions_addclosefrom_np(&actions, kWorkerSocket + 1);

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

// What to do if `output` is the loader's complaint about LLVM.
std::string InstallAdvice(absl::string_view output) {
  if (!absl::StrContains(output, "error while loading shared libraries") ||
      !(absl::StrContains(output, "libclang-cpp") ||
        absl::StrContains(output, "libLLVM"))) {
    return "";
  }
  const absl::string_view version = SJ_LLVM_VERSION;
  const absl::string_view major = version.substr(0, version.find('.'));
  return absl::StrCat("\nCompiling for the CPU needs LLVM and clang ", major,
                      ". On Debian or Ubuntu:\n  sudo apt-get install libllvm",
                      major, " libclang-cpp", major);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Worker>> Worker::Start(
    std::vector<std::string> command) {
  const std::string failure = "cannot start the compiler worker " + command[0];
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
  return std::unique_ptr<Worker>(
      new Worker(command[0], pid, std::move(ours), std::move(output)));
}

Worker::Worker(std::string program, pid_t pid, File socket, File output)
    : program_(std::move(program)),
      pid_(pid),
      socket_(std::move(socket)),
      output_(std::move(output)) {}

absl::StatusOr<CompileReply> Worker::Compile(
    const CompileRequest& request, std::chrono::milliseconds timeout) {
  Begin(request, timeout);
  return Finish();
}

void Worker::Begin(const CompileRequest& request,
                   std::chrono::milliseconds timeout) {
  timeout_ = timeout;
  deadline_ = std::chrono::steady_clock::now() + timeout;
  was_sent_ = Send(socket_.descriptor(), request, deadline_);
}

absl::StatusOr<CompileReply> Worker::Finish() {
  if (was_sent_) {
    if (auto reply = ReceiveReply(socket_.descriptor(), deadline_)) {
      last_reply_ = std::chrono::steady_clock::now();
      return *std::move(reply);
    }
  }
  const bool late = std::chrono::steady_clock::now() >= deadline_;
  const std::optional<int> status = Stop();
  const std::string output = LastOutput();
  return Error(kCompileError, "the compiler worker ", program_, " ",
               late
                   ? absl::StrCat("gave no answer in ", timeout_.count(), " ms")
                   : DescribeEnd(status) + " without an answer",
               output.empty() ? "" : ":\n", output, InstallAdvice(output));
}

size_t Worker::AwaitAny(absl::Span<const Worker* const> workers) {
  std::vector<pollfd> sockets;
  size_t most_urgent = 0;
  for (size_t i = 0; i < workers.size(); ++i) {
    if (!workers[i]->was_sent_) return i;
    if (workers[i]->deadline_ < workers[most_urgent]->deadline_)
      most_urgent = i;
    sockets.push_back({.fd = workers[i]->socket_.descriptor(),
                       .events = POLLIN,
                       .revents = 0});
  }
  while (WaitForSockets(sockets.data(), sockets.size(),
                        workers[most_urgent]->deadline_)) {
    for (size_t i = 0; i < sockets.size(); ++i) {
      if (sockets[i].revents != 0) return i;
    }
  }
  return most_urgent;
}

bool Worker::IsAlive() const {
  // An idle worker says nothing, so any event is the end of the stream.
  pollfd socket = {.fd = socket_.descriptor(), .events = POLLIN, .revents = 0};
  return pid_ != 0 && poll(&socket, 1, 0) == 0 &&
         std::chrono::steady_clock::now() - last_reply_ < kWorkerIdleTime / 2;
}

std::optional<int> Worker::Stop() {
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

std::string Worker::LastOutput() const {
  const off_t size = lseek(output_.descriptor(), 0, SEEK_END);
  std::string text(kMaxOutputShown, '\0');
  const ssize_t count = pread(output_.descriptor(), text.data(), text.size(),
                              std::max<off_t>(size - kMaxOutputShown, 0));
  text.resize(std::max<ssize_t>(count, 0));
  absl::StripAsciiWhitespace(&text);
  return text;
}

}  // namespace sj
