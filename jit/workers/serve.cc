#include "jit/workers/serve.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <thread>
#include <vector>

namespace sj {
namespace {

// The socket alone is not enough: the host's forks keep it open.
[[noreturn]] void ExitWithHost(pid_t host) {
  pollfd socket = {.fd = kWorkerSocket, .events = POLLRDHUP, .revents = 0};
  while (getppid() == host && poll(&socket, 1, /*timeout=*/1000) <= 0) {
  }
  _exit(EXIT_SUCCESS);
}

}  // namespace

void Quit(const char* message) {
  (void)std::fprintf(stderr, "%s\n", message);
  _exit(2);
}

void CloseInheritedFiles() {
  std::vector<int> descriptors;
  std::error_code ignored;
  for (const auto& link :
       std::filesystem::directory_iterator("/proc/self/fd", ignored)) {
    descriptors.push_back(std::stoi(link.path().filename()));
  }
  for (const int descriptor : descriptors) {
    if (descriptor > kWorkerSocket) close(descriptor);
  }
}

void ResetEnvironment() {
  const char* const value = std::getenv("TMPDIR");
  const std::string temporary_folder = value != nullptr ? value : "";
  clearenv();
  setenv("TMPDIR", temporary_folder.empty() ? "/tmp" : temporary_folder.c_str(),
         /*replace=*/1);
}

void Serve(const std::function<CompileReply(const CompileRequest&)>& compile) {
  ucred host = {};
  socklen_t size = sizeof(host);
  if (getsockopt(kWorkerSocket, SOL_SOCKET, SO_PEERCRED, &host, &size) != 0) {
    Quit(kNotForUsers);
  }
  std::thread(ExitWithHost, host.pid).detach();
  while (
      const auto request = Receive<CompileRequest>(
          kWorkerSocket, std::chrono::steady_clock::now() + kWorkerIdleTime)) {
    if (!Send(kWorkerSocket, compile(*request), Deadline::max())) break;
  }
  _exit(EXIT_SUCCESS);
}

}  // namespace sj
