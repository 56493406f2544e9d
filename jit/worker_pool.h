#ifndef SHAPEJIT_JIT_WORKER_POOL_H_
#define SHAPEJIT_JIT_WORKER_POOL_H_

#include <chrono>
#include <condition_variable>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "base/status.h"
#include "jit/worker.h"
#include "jit/workers/protocol.h"

namespace sj {

// Where this library's workers are installed, relative to its own file.
std::filesystem::path DefaultWorkerFolder();

// Starts workers when they are needed and keeps them for the next compile. At
// most one for each core is busy at a time. Thread-safe.
class WorkerPool {
 public:
  absl::StatusOr<CompileReply> Compile(const std::vector<std::string>& command,
                                       const CompileRequest& request,
                                       std::chrono::milliseconds timeout);

 private:
  // Waits for a turn. Returns an idle worker, or null if there is none.
  std::unique_ptr<Worker> BeginTurn(const std::vector<std::string>& command);
  void EndTurn();

  std::mutex mutex_;
  std::condition_variable turn_ended_;
  int busy_ = 0;
  std::multimap<std::vector<std::string>, std::unique_ptr<Worker>> idle_;
};

}  // namespace sj

#endif  // SHAPEJIT_JIT_WORKER_POOL_H_
