#ifndef SHAPEJIT_RUNTIME_CPU_BELL_H_
#define SHAPEJIT_RUNTIME_CPU_BELL_H_

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "runtime/cpu/spin.h"
#include "runtime/device.h"

namespace sj {

// A place for threads to wait until another has changed some atomics.
class Bell {
 public:
  // Spins, then yields, then sleeps. Returns false if it has slept for a while
  // and `ready` is still not true.
  template <typename Ready>
  bool Await(Ready ready) {
    constexpr std::chrono::milliseconds kYieldTime(1);
    constexpr std::chrono::milliseconds kSleepTime(100);
    if (SpinUntil(ready)) return true;
    const auto deadline = std::chrono::steady_clock::now() + kYieldTime;
    do {
      std::this_thread::yield();
      if (ready()) return true;
    } while (std::chrono::steady_clock::now() < deadline);
    std::unique_lock lock(mutex_);
    ++sleepers_;
    const bool is_ready = rung_.wait_for(lock, kSleepTime, ready);
    --sleepers_;
    return is_ready;
  }

  void Ring() {
    // Unlike a load, this cannot pass the stores before it.
    if (sleepers_.fetch_add(0) == 0) return;
    const std::scoped_lock lock(mutex_);
    rung_.notify_all();
  }

 private:
  alignas(kAlignment) std::atomic<int> sleepers_ = 0;
  std::mutex mutex_;
  std::condition_variable rung_;
};

}  // namespace sj

#endif  // SHAPEJIT_RUNTIME_CPU_BELL_H_
