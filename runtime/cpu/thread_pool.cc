#include "runtime/cpu/thread_pool.h"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <cfenv>
#include <chrono>
#include <csignal>
#include <exception>

namespace sj {
namespace {

// About the cost of a sleep and a wake-up: long enough to bridge the gap
// between one operator and the next, too short to be felt as load.
constexpr std::chrono::microseconds kSpinTime(100);

void Relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Returns false if `ready` did not come true within kSpinTime.
template <typename Ready>
bool SpinUntil(Ready ready) {
  if (ready()) return true;
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  while (!ready()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    Relax();
  }
  return true;
}

// The mutex is held for nanoseconds, so sleeping on it at once would be a loss.
std::unique_lock<std::mutex> Lock(std::mutex& mutex) {
  std::unique_lock lock(mutex, std::defer_lock);
  if (!SpinUntil([&] { return lock.try_lock(); })) lock.lock();
  return lock;
}

}  // namespace

struct ThreadPool::Job {
  void RunUnclaimedTasks() {
    for (int64_t task = claimed++; task < tasks; task = claimed++) run(task);
  }

  absl::FunctionRef<void(int64_t)> run;
  int64_t tasks;
  // The caller's, so that a result does not depend on which thread computes it.
  std::fenv_t float_mode;
  std::atomic<int64_t> claimed = 0;
  std::atomic<int> helpers = 0;
  std::atomic<Job*> next = nullptr;
};

ThreadPool::~ThreadPool() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  job_posted_.notify_all();
  for (std::thread& helper : helpers_) helper.join();
}

void ThreadPool::ParallelFor(int threads, int64_t tasks,
                             absl::FunctionRef<void(int64_t)> run) {
  Job job{.run = run, .tasks = tasks};
  std::fegetenv(&job.float_mode);
  {
    const auto lock = Lock(mutex_);
    if (!started_) StartHelpers(threads - 1);
    job.next = jobs_.load();
    jobs_ = &job;
  }
  if (tasks >= threads) {
    job_posted_.notify_all();
  } else {
    for (int64_t i = 1; i < tasks; ++i) job_posted_.notify_one();
  }
  job.RunUnclaimedTasks();
  {
    const auto lock = Lock(mutex_);
    Withdraw(job);
  }
  const auto done = [&job] { return job.helpers == 0; };
  if (SpinUntil(done)) return;
  std::unique_lock lock(mutex_);
  helper_left_.wait(lock, done);
}

void ThreadPool::StartHelpers(int count) {
  started_ = true;
  // Helpers inherit this mask, and so never take the host's signals.
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  try {
    for (int i = 0; i < count; ++i) helpers_.emplace_back([this] { Help(); });
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // With fewer helpers, callers do more of the work themselves.
  }
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
}

void ThreadPool::Help() {
  pthread_setname_np(pthread_self(), "shapejit");
  // The thread that started this one may be pinned to a single core.
  if (cpu_set_t cores; sched_getaffinity(getpid(), sizeof(cores), &cores) == 0)
    sched_setaffinity(0, sizeof(cores), &cores);
  while (true) {
    const bool saw_job = SpinUntil([this] { return jobs_ != nullptr; });
    auto lock = Lock(mutex_);
    if (!saw_job && jobs_ == nullptr && !stopping_) job_posted_.wait(lock);
    if (stopping_) return;
    Job* const job = jobs_;
    if (job == nullptr) continue;
    ++job->helpers;
    lock.unlock();

    std::fesetenv(&job->float_mode);
    job->RunUnclaimedTasks();

    lock = Lock(mutex_);
    Withdraw(*job);
    --job->helpers;  // From here on, the job may be gone.
    helper_left_.notify_all();
  }
}

void ThreadPool::Withdraw(Job& job) {
  for (auto* link = &jobs_; *link != nullptr; link = &link->load()->next) {
    if (*link == &job) {
      *link = job.next.load();
      return;
    }
  }
}

}  // namespace sj
