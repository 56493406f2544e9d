#include "base/per_process.h"

#include <pthread.h>

namespace sj {

uint64_t ForkGeneration() {
  static constinit std::atomic<uint64_t> generation = 0;
  // Unlike the guard of a static variable, pthread_once survives a fork.
  static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once,
               [] { pthread_atfork(nullptr, nullptr, [] { ++generation; }); });
  return generation.load(std::memory_order_relaxed);
}

}  // namespace sj
