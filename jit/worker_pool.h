#ifndef SHAPEJIT_JIT_WORKER_POOL_H_
#define SHAPEJIT_JIT_WORKER_POOL_H_

#include <chrono>
#include <condition_variable>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/status.h"
#include "jit/worker.h"
#include "jit/workers/protocol.h"

namespace sj {

// Where this library's workers are installed, relative to its own file.
std::filesystem::path DefaultWorkerFolder();

struct Compilation {
  std::vector<std::string> command;  // What starts its worker.
  CompileRequest request;
  // Takes the outcome, and the seconds since a worker was sought.
  std::function<void(absl::StatusOr<CompileReply>, double)> done;
};

// Starts workers when they are needed and keeps them for the next compile. At
// most one for each core is busy at a time. It starts no thread. Thread-safe.
class WorkerPool {
 public:
  // Asks `next` for a compilation whenever a core is free, until it has no
  // more, and returns when all are done. If only some workers can be started,
  // they do all the work.
  void CompileAll(absl::FunctionRef<std::optional<Compilation>()> next,
                  std::chrono::milliseconds timeout);

 private:
  class Round;

  struct EndTurn {
    void operator()(WorkerPool* pool) const;
  };
  // The right to keep one worker busy.
  using Turn = std::unique_ptr<WorkerPool, EndTurn>;

  // Null if `limit` turns are taken and it may not wait.
  Turn TakeTurn(int limit, bool may_wait);
  // An idle one, or else a new one.
  absl::StatusOr<std::unique_ptr<Worker>> TakeWorker(
      const std::vector<std::string>& command);

  std::mutex mutex_;
  std::condition_variable turn_ended_;
  int busy_ = 0;
  std::multimap<std::vector<std::string>, std::unique_ptr<Worker>> idle_;
};

}  // namespace sj

#endif  // SHAPEJIT_JIT_WORKER_POOL_H_
