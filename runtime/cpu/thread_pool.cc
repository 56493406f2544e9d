#include "runtime/cpu/thread_pool.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <cfenv>
#include <csignal>
#include <new>

#include "absl/cleanup/cleanup.h"
#include "runtime/cpu/cores.h"
#include "runtime/cpu/quota.h"
#include "runtime/cpu/spin.h"

namespace sj {
namespace {

// The mutex is held for nanoseconds, so sleeping on it at once would be a loss.
std::unique_lock<std::mutex> Lock(std::mutex& mutex) {
  std::unique_lock lock(mutex, std::defer_lock);
  if (!SpinUntil([&] { return lock.try_lock(); })) lock.lock();
  return lock;
}

}  // namespace

// The tasks are cut into stretches. A thread starts in its own, so that from
// one launch to the next it meets the same part of a tensor, which its caches
// may still hold. Then it helps with the others.
struct ThreadPool::Job {
  static constexpr int kMostStretches = 16;

  struct alignas(64) Stretch {
    std::atomic<int64_t> claimed = 0;
  };

  // `thread` is 0 for the caller.
  void RunUnclaimedTasks(int thread) {
    const int count = std::min(threads, kMostStretches);
    const int home = thread * count / threads;
    for (int i = 0; i < count; ++i) {
      const int at = (home + i) % count;
      const int64_t first = (tasks * at + count - 1) / count;
      const int64_t size = (tasks * (at + 1) + count - 1) / count - first;
      if (size == 0) continue;
      std::atomic<int64_t>& claimed = stretches[at].claimed;
      for (int64_t k = claimed++; k < size; k = claimed++) run(first + k);
    }
  }

  absl::FunctionRef<void(int64_t)> run;
  int64_t tasks;
  // The caller's, so that a result does not depend on which thread computes it.
  std::fenv_t float_mode;
  int threads = 1;  // The caller and the pool's helpers.
  std::atomic<int> helpers = 0;
  std::atomic<Job*> next = nullptr;
  std::array<Stretch, kMostStretches> stretches;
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
                             absl::FunctionRef<void(int64_t)> run,
                             const Logger& logger) {
  Job job{.run = run, .tasks = tasks};
  std::fegetenv(&job.float_mode);
  {
    auto lock = Lock(mutex_);
    if (!started_) {
      if (const std::error_code error = StartHelpers(threads)) {
        lock.unlock();
        logger.Write(LogLevel::kWarning, "CPU kernels run on ",
                     helpers_.size() + 1, " of ", threads,
                     " threads, since no more can be started (",
                     error.message(),
                     "); raise the limit on processes or memory, or lower "
                     "SHAPEJIT_NUM_THREADS");
        lock.lock();
      }
    }
    job.threads += static_cast<int>(helpers_.size());
    job.next = jobs_.load();
    jobs_ = &job;
  }
  if (tasks > std::ssize(helpers_)) {
    job_posted_.notify_all();
  } else {
    for (int64_t i = 1; i < tasks; ++i) job_posted_.notify_one();
  }
  job.RunUnclaimedTasks(0);
  {
    const auto lock = Lock(mutex_);
    Withdraw(job);
  }
  const auto done = [&job] { return job.helpers == 0; };
  if (SpinUntil(done)) return;
  std::unique_lock lock(mutex_);
  helper_left_.wait(lock, done);
}

// With fewer helpers, callers do more of the work themselves.
std::error_code ThreadPool::StartHelpers(int threads) {
  started_ = true;
  // Helpers inherit this mask, and so never take the host's signals.
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  const absl::Cleanup unblock = [&] {
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  };
  try {
    const CoreSet cores = CoreSet::OfProcess();
    if (cores.count() > 0) threads = std::min(threads, cores.count());
    // Beyond a quota, time spent spinning is taken from the work.
    const bool spins = threads <= CpuQuota().value_or(threads);
    for (int i = 1; i < threads; ++i) {
      helpers_.emplace_back([this, i, cores, spins] {
        // The thread that started this one may be pinned to a single core.
        cores.ApplyTo(0);
        Help(i, spins);
      });
    }
  } catch (const std::system_error& error) {
    return error.code();
  } catch (const std::bad_alloc&) {
    return std::make_error_code(std::errc::not_enough_memory);
  }
  return {};
}

void ThreadPool::Help(int thread, bool spins) {
  pthread_setname_np(pthread_self(), "shapejit");
  while (true) {
    const bool saw_job =
        spins && SpinUntil([this] { return jobs_ != nullptr; });
    auto lock = Lock(mutex_);
    if (!saw_job && jobs_ == nullptr && !stopping_) job_posted_.wait(lock);
    if (stopping_) return;
    Job* const job = jobs_;
    if (job == nullptr) continue;
    ++job->helpers;
    lock.unlock();

    std::fesetenv(&job->float_mode);
    job->RunUnclaimedTasks(thread);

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
