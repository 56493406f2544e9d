#ifndef SHAPEJIT_JIT_WORKER_H_
#define SHAPEJIT_JIT_WORKER_H_

#include <chrono>
#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "base/status.h"
#include "jit/worker_process.h"
#include "jit/workers/protocol.h"

namespace sj {

// A compiler in a child process. Not thread-safe.
class Worker {
 public:
  // `command` is the program's path, then its arguments.
  static absl::StatusOr<std::unique_ptr<Worker>> Start(
      std::vector<std::string> command);

  // An error means that the process crashed or ran out of time, and is gone. It
  // includes what the process printed.
  absl::StatusOr<CompileReply> Compile(const CompileRequest& request,
                                       std::chrono::milliseconds timeout);

  // The two halves of Compile, between which other workers can be served.
  void Begin(const CompileRequest& request, std::chrono::milliseconds timeout);
  absl::StatusOr<CompileReply> Finish();

  // Waits until one of `workers`, which have all begun, has an answer, has
  // ended or is late. Returns its position.
  static size_t AwaitAny(absl::Span<const Worker* const> workers);

  // False too if it is about to exit for want of work.
  bool IsAlive() const;

 private:
  explicit Worker(std::unique_ptr<WorkerProcess> process)
      : process_(std::move(process)) {}

  std::unique_ptr<WorkerProcess> process_;
  Deadline last_reply_ = std::chrono::steady_clock::now();

  // Of the compile that has begun.
  std::chrono::milliseconds timeout_{};
  Deadline deadline_;
  bool was_sent_ = false;
};

}  // namespace sj

#endif  // SHAPEJIT_JIT_WORKER_H_
