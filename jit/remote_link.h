#ifndef SHAPEJIT_JIT_REMOTE_LINK_H_
#define SHAPEJIT_JIT_REMOTE_LINK_H_

#include <cstddef>
#include <filesystem>
#include <memory>
#include <vector>

#include "base/status.h"
#include "jit/worker_process.h"
#include "jit/workers/protocol.h"

namespace sj {

// The file name of the program that talks to a remote cache, and makes keys.
inline constexpr const char* kRemoteWorker = "shapejit-remote";

inline absl::Status TooSlow() {
  return Error(kTimeoutError, "the server is too slow");
}

// Transfers by way of a worker, which is started when it is needed. An error
// ends the worker, and all that is under way. It is TooSlow if the
// deadline has passed. Not thread-safe.
class RemoteLink {
 public:
  // Returns without waiting for the server.
  absl::Status Begin(const std::filesystem::path& worker_folder,
                     const RemoteSetup& setup, std::vector<Transfer> transfers,
                     Deadline deadline);

  // The reply to any one of those that are under way.
  absl::StatusOr<Transfer> Finish(Deadline deadline);

  size_t under_way() const { return under_way_; }
  // Whether Finish would now return at once. Some must be under way.
  bool WaitForReply(Deadline deadline) const;

  void StopIfIdle() {
    if (under_way_ == 0) worker_.reset();
  }

 private:
  absl::Status Fail(Deadline deadline);

  std::unique_ptr<WorkerProcess> worker_;
  size_t under_way_ = 0;
  Deadline last_request_;
};

}  // namespace sj

#endif  // SHAPEJIT_JIT_REMOTE_LINK_H_
