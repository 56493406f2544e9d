#include "jit/remote_link.h"

#include <chrono>
#include <optional>
#include <utility>

namespace sj {

absl::Status RemoteLink::Begin(const std::filesystem::path& worker_folder,
                               const RemoteSetup& setup,
                               std::vector<Transfer> transfers,
                               Deadline deadline) {
  const Deadline now = std::chrono::steady_clock::now();
  const bool is_idle = now - last_request_ >= kWorkerIdleTime / 2;
  if (under_way_ == 0 && (!worker_ || is_idle || !worker_->IsSilent())) {
    SJ_ASSIGN_OR_RETURN(
        worker_,
        WorkerProcess::Start("network", {worker_folder / kRemoteWorker}));
    if (!Send(worker_->socket(), setup, deadline)) return Fail(deadline);
  }
  last_request_ = now;
  under_way_ += transfers.size();
  if (!Send(worker_->socket(), std::move(transfers), deadline)) {
    return Fail(deadline);
  }
  return absl::OkStatus();
}

absl::StatusOr<Transfer> RemoteLink::Finish(Deadline deadline) {
  std::optional<Transfer> reply =
      Receive<Transfer>(worker_->socket(), deadline);
  if (!reply) return Fail(deadline);
  --under_way_;
  return *std::move(reply);
}

bool RemoteLink::WaitForReply(Deadline deadline) const {
  pollfd watched = {.fd = worker_->socket(), .events = POLLIN, .revents = 0};
  while (worker_->IsSilent()) {
    if (!WaitForSockets(&watched, 1, deadline)) return false;
  }
  return true;
}

absl::Status RemoteLink::Fail(Deadline deadline) {
  under_way_ = 0;
  const std::unique_ptr<WorkerProcess> worker = std::move(worker_);
  if (std::chrono::steady_clock::now() >= deadline) {
    return TooSlow();
  }
  return Error(kFileError, worker->Abandon());
}

}  // namespace sj
