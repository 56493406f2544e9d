#include "jit/worker_pool.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <climits>
#include <utility>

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

// One call of CompileAll. An exception ends its workers and its turns.
class WorkerPool::Round {
 public:
  Round(WorkerPool& pool, absl::FunctionRef<std::optional<Compilation>()> next,
        std::chrono::milliseconds timeout)
      : pool_(pool), next_(next), timeout_(timeout) {}

  void Run() && {
    while (true) {
      while (BeginOne()) {
      }
      if (running_.empty()) return;
      FinishOne();
    }
  }

 private:
  using Clock = std::chrono::steady_clock;

  struct Running {
    Compilation compilation;
    Clock::time_point start;
    Turn turn;
    std::unique_ptr<Worker> worker;
  };

  // False if no more can begin until one has finished.
  bool BeginOne() {
    if (has_all_ || std::ssize(running_) >= cores_) return false;
    // With two, one long compile does not hold up all other threads.
    Turn turn = pool_.TakeTurn(std::max(cores_, 2), running_.empty());
    if (turn == nullptr) return false;
    if (!waiting_) waiting_ = next_();
    has_all_ = !waiting_;
    if (has_all_) return false;

    const Clock::time_point start = Clock::now();
    auto worker = pool_.TakeWorker(waiting_->command);
    if (!worker.ok() && !running_.empty()) return false;
    Compilation compilation = *std::exchange(waiting_, std::nullopt);
    if (!worker.ok()) {
      compilation.done(worker.status(), 0);
      return true;
    }
    (*worker)->Begin(compilation.request, timeout_);
    running_.push_back(
        {std::move(compilation), start, std::move(turn), *std::move(worker)});
    return true;
  }

  void FinishOne() {
    std::vector<const Worker*> workers;
    workers.reserve(running_.size());
    for (const Running& each : running_) workers.push_back(each.worker.get());
    const auto place = running_.begin() + Worker::AwaitAny(workers);
    Running ended = std::move(*place);
    running_.erase(place);

    absl::StatusOr<CompileReply> reply = ended.worker->Finish();
    const std::chrono::duration<double> time = Clock::now() - ended.start;
    // A compiler that has failed may be in any state.
    if (reply.ok() && !reply->binary.empty()) {
      const std::lock_guard lock(pool_.mutex_);
      pool_.idle_.emplace(ended.compilation.command, std::move(ended.worker));
    }
    ended.turn.reset();
    ended.compilation.done(std::move(reply), time.count());
  }

  WorkerPool& pool_;
  absl::FunctionRef<std::optional<Compilation>()> next_;
  std::chrono::milliseconds timeout_;
  int cores_ = UsableCores();
  std::vector<Running> running_;
  std::optional<Compilation> waiting_;  // For a worker that is running.
  bool has_all_ = false;
};

void WorkerPool::CompileAll(
    absl::FunctionRef<std::optional<Compilation>()> next,
    std::chrono::milliseconds timeout) {
  Round(*this, next, timeout).Run();
}

WorkerPool::Turn WorkerPool::TakeTurn(int limit, bool may_wait) {
  std::unique_lock lock(mutex_);
  if (busy_ >= limit && !may_wait) return nullptr;
  turn_ended_.wait(lock, [&] { return busy_ < limit; });
  ++busy_;
  return Turn(this);
}

void WorkerPool::EndTurn::operator()(WorkerPool* pool) const {
  const std::lock_guard lock(pool->mutex_);
  --pool->busy_;
  pool->turn_ended_.notify_all();
}

absl::StatusOr<std::unique_ptr<Worker>> WorkerPool::TakeWorker(
    const std::vector<std::string>& command) {
  std::unique_lock lock(mutex_);
  auto idle = idle_.extract(command);
  lock.unlock();
  if (idle && idle.mapped()->IsAlive()) return std::move(idle.mapped());
  return Worker::Start(command);
}

}  // namespace sj
