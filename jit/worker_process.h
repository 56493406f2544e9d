#ifndef SHAPEJIT_JIT_WORKER_PROCESS_H_
#define SHAPEJIT_JIT_WORKER_PROCESS_H_

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "base/file.h"
#include "base/status.h"

namespace sj {

// A child process and a socket to it. Its crashes, its global state and its
// libraries stay away from the host. Not thread-safe.
class WorkerProcess {
 public:
  // `command` is the program's path, then its arguments. `role` is for errors,
  // as in "compiler".
  static absl::StatusOr<std::unique_ptr<WorkerProcess>> Start(
      absl::string_view role, std::vector<std::string> command);

  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;
  ~WorkerProcess() { Stop(); }

  int socket() const { return socket_.descriptor(); }

  // True if it has said nothing that is unread, and has not ended.
  bool IsSilent() const;

  // Ends a process that has not answered. Returns a sentence with what it
  // printed and how it ended, or `lateness` in place of that.
  std::string Abandon(std::optional<std::string> lateness = std::nullopt);

 private:
  WorkerProcess(std::string name, pid_t pid, File socket, File output);

  // Ends the process. Returns its wait status, unless the host took that.
  std::optional<int> Stop();
  std::string LastOutput() const;

  std::string name_;
  pid_t pid_;
  File socket_;
  File output_;
};

}  // namespace sj

#endif  // SHAPEJIT_JIT_WORKER_PROCESS_H_
