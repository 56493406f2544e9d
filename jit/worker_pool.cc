#include "jit/worker_pool.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <climits>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "runtime/cpu/cores.h"

namespace sj {

std::filesystem::path DefaultWorkerFolder() {
  Dl_info symbol = {};
  link_map* object = nullptr;
  dladdr1(reinterpret_cast<void*>(&DefaultWorkerFolder), &symbol,
          reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
  // The main program, into which the command line links all this, has no name.
  const bool in_program = object == nullptr || *object->l_name == '\0';
  std::filesystem::path file = "/proc/self/exe";
  // The name may be relative to a folder that the host has since left, but the
  // origin was made absolute when the library was loaded.
  if (std::array<char, PATH_MAX> origin{};
      !in_program && dlinfo(object, RTLD_DI_ORIGIN, origin.data()) == 0) {
    file = origin.data() / std::filesystem::path(object->l_name).filename();
  }
  std::error_code error;
  if (auto real = std::filesystem::canonical(file, error); !error) file = real;
  // NOLINTNEXTLINE(bugprone-branch-clone): they differ in some layouts.
  const char* relative = in_program ? SJ_WORKERS_FROM_BIN : SJ_WORKERS_FROM_LIB;
  return (file.parent_path() / relative).lexically_normal();
}

absl::StatusOr<CompileReply> WorkerPool::Compile(
    const std::vector<std::string>& command, const CompileRequest& request,
    std::chrono::milliseconds timeout) {
  std::unique_ptr<Worker> worker = BeginTurn(command);
  const absl::Cleanup end_turn = [&] { EndTurn(); };
  if (worker == nullptr || !worker->IsAlive()) {
    SJ_ASSIGN_OR_RETURN(worker, Worker::Start(command));
  }
  absl::StatusOr<CompileReply> reply = worker->Compile(request, timeout);
  // A compiler that has failed may be in any state.
  if (reply.ok() && !reply->binary.empty()) {
    const std::lock_guard lock(mutex_);
    idle_.emplace(command, std::move(worker));
  }
  return reply;
}

std::unique_ptr<Worker> WorkerPool::BeginTurn(
    const std::vector<std::string>& command) {
  const int limit = std::max(UsableCores(), 2);
  std::unique_lock lock(mutex_);
  turn_ended_.wait(lock, [&] { return busy_ < limit; });
  ++busy_;
  auto node = idle_.extract(command);
  return node ? std::move(node.mapped()) : nullptr;
}

void WorkerPool::EndTurn() {
  const std::lock_guard lock(mutex_);
  --busy_;
  turn_ended_.notify_one();
}

}  // namespace sj
