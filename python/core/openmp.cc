#include "python/core/openmp.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <mutex>
#include <thread>

namespace sj::python {
namespace {

using Parallel = void (*)(void (*)(void*), void* data, unsigned threads,
                          unsigned flags);

struct Pool {
  std::atomic<Parallel> parallel = nullptr;
  std::atomic<int64_t> threads = 1;
};

Pool& ThePool() {
  static Pool pool;
  return pool;
}

struct Tasks {
  void Work() {
    if (std::this_thread::get_id() == caller) task(argument, 0);
    for (int64_t i = next++; i < count; i = next++) task(argument, i);
  }

  void (*task)(void*, int64_t);
  void* argument;
  int64_t count;
  std::thread::id caller = std::this_thread::get_id();
  std::atomic<int64_t> next = 1;  // The caller is sure to have a task.
};

void ParallelFor(void* /*context*/, int64_t count, void (*task)(void*, int64_t),
                 void* argument) {
  if (count == 0) return;
  Tasks tasks = {task, argument, count};
  const int64_t threads = ThePool().threads;
  if (std::min(threads, count) == 1) return tasks.Work();
  // A team of another size than the last would end threads, or start them.
  ThePool().parallel.load()(
      [](void* shared) { static_cast<Tasks*>(shared)->Work(); }, &tasks,
      threads, 0);
}

}  // namespace

void BorrowOpenMpThreads(uintptr_t address, sj_runtime_options& options) {
  // In the child of a fork, GNU's runtime would wait for threads that are gone.
  static std::once_flag once;
  std::call_once(once, [] {
    pthread_atfork(nullptr, nullptr, [] { ThePool().threads = 1; });
  });
  ThePool().parallel = std::bit_cast<Parallel>(address);
  ThePool().threads = options.num_threads;
  options.parallel_for = ParallelFor;
}

}  // namespace sj::python
