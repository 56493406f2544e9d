// State that starts afresh in the child of a fork.

#ifndef SHAPEJIT_BASE_PER_PROCESS_H_
#define SHAPEJIT_BASE_PER_PROCESS_H_

#include <atomic>
#include <cstdint>
#include <memory>

namespace sj {

// Differs between a process and each of its forked descendants. Cheaper than
// getpid(), and not fooled by the reuse of process ids.
uint64_t ForkGeneration();

// Holds a default-constructed T for the current process.
//
// A forked child inherits locks without the threads that hold them. So it never
// touches its parent's T, not even to destroy it, and makes its own instead.
// Thread-safe. T's constructor must be cheap, since racing threads may each
// make one.
template <typename T>
class PerProcess {
 public:
  PerProcess() = default;
  PerProcess(const PerProcess&) = delete;
  PerProcess& operator=(const PerProcess&) = delete;
  ~PerProcess() {
    const Holder* holder = holder_.load(std::memory_order_acquire);
    if (IsOurs(holder)) delete holder;
  }

  T& Get() {
    Holder* holder = holder_.load(std::memory_order_acquire);
    if (IsOurs(holder)) return holder->value;
    auto fresh = std::make_unique<Holder>();
    if (holder_.compare_exchange_strong(holder, fresh.get())) {
      holder = fresh.release();
    }
    return holder->value;
  }

 private:
  struct Holder {
    uint64_t generation = ForkGeneration();
    T value;
  };

  static bool IsOurs(const Holder* holder) {
    return holder != nullptr && holder->generation == ForkGeneration();
  }

  std::atomic<Holder*> holder_ = nullptr;
};

}  // namespace sj

#endif  // SHAPEJIT_BASE_PER_PROCESS_H_
