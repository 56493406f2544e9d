#ifndef SHAPEJIT_RUNTIME_CPU_THREAD_POOL_H_
#define SHAPEJIT_RUNTIME_CPU_THREAD_POOL_H_

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/logger.h"

namespace sj {

// A parallel-for in which the caller works and idle threads help.
//
// A caller never waits for a helper to wake up, nor for another caller's job.
// That is why this is not pthreadpool, which waits for both, and so must either
// spin for tens of milliseconds after a job or add a wake-up to the next.
class ThreadPool {
 public:
  ThreadPool() = default;
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  // Calls run(0) to run(tasks - 1), and returns when all are done. Thread-safe.
  //
  // The first call starts `threads` - 1 helpers, and later ones allocate
  // nothing. With the caller they never outnumber the process's cores, since
  // the surplus would only take turns from threads that hold a task. `logger`
  // is told if the system refuses one.
  void ParallelFor(int threads, int64_t tasks,
                   absl::FunctionRef<void(int64_t)> run,
                   const Logger& logger = {});

 private:
  struct Job;

  std::error_code StartHelpers(int threads);
  void Help(int thread, bool spins);
  void Withdraw(Job& job);

  std::mutex mutex_;
  std::condition_variable job_posted_;
  std::condition_variable helper_left_;
  std::vector<std::thread> helpers_;
  bool started_ = false;
  bool stopping_ = false;
  // Jobs that may have unclaimed tasks. Changed under the mutex; atomic so that
  // helpers can watch it without.
  std::atomic<Job*> jobs_ = nullptr;
};

}  // namespace sj

#endif  // SHAPEJIT_RUNTIME_CPU_THREAD_POOL_H_
