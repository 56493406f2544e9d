#include "jit/worker.h"

#include <poll.h>

#include <optional>

#include "absl/strings/match.h"

namespace sj {
namespace {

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
  SJ_ASSIGN_OR_RETURN(auto process,
                      WorkerProcess::Start("compiler", std::move(command)));
  return std::unique_ptr<Worker>(new Worker(std::move(process)));
}

absl::StatusOr<CompileReply> Worker::Compile(
    const CompileRequest& request, std::chrono::milliseconds timeout) {
  Begin(request, timeout);
  return Finish();
}

void Worker::Begin(const CompileRequest& request,
                   std::chrono::milliseconds timeout) {
  timeout_ = timeout;
  deadline_ = std::chrono::steady_clock::now() + timeout;
  was_sent_ = Send(process_->socket(), request, deadline_);
}

absl::StatusOr<CompileReply> Worker::Finish() {
  if (was_sent_) {
    if (auto reply = Receive<CompileReply>(process_->socket(), deadline_)) {
      last_reply_ = std::chrono::steady_clock::now();
      return *std::move(reply);
    }
  }
  std::optional<std::string> lateness;
  if (std::chrono::steady_clock::now() >= deadline_) {
    lateness = absl::StrCat("gave no answer in ", timeout_.count(), " ms");
  }
  const std::string end = process_->Abandon(std::move(lateness));
  return Error(kCompileError, end, InstallAdvice(end));
}

size_t Worker::AwaitAny(absl::Span<const Worker* const> workers) {
  std::vector<pollfd> sockets;
  size_t most_urgent = 0;
  for (size_t i = 0; i < workers.size(); ++i) {
    if (!workers[i]->was_sent_) return i;
    if (workers[i]->deadline_ < workers[most_urgent]->deadline_)
      most_urgent = i;
    sockets.push_back(
        {.fd = workers[i]->process_->socket(), .events = POLLIN, .revents = 0});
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
  return process_->IsSilent() &&
         std::chrono::steady_clock::now() - last_reply_ < kWorkerIdleTime / 2;
}

}  // namespace sj
