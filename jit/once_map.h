#ifndef SHAPEJIT_JIT_ONCE_MAP_H_
#define SHAPEJIT_JIT_ONCE_MAP_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/function_ref.h"
#include "base/status.h"

namespace sj {

// Makes each value once, however many threads ask for it. A thread waits only
// for the key that it asked for. An error goes to all who were waiting and is
// then forgotten, so that the next request tries again.
template <typename Key, typename Value>
class OnceMap {
 public:
  using Result = absl::StatusOr<std::shared_ptr<const Value>>;

  Result Get(const Key& key, absl::FunctionRef<Result()> make) {
    std::unique_lock lock(mutex_);
    if (const auto found = slots_.find(key); found != slots_.end()) {
      Slot& slot = found->second;
      slot.last_use = ++uses_;
      if (slot.made) return slot.result.get();
      const std::shared_future<Result> future = slot.result;
      ++slot.waiters;
      lock.unlock();
      Result result = future.get();
      lock.lock();
      if (result.ok()) --slot.waiters;  // A failed slot is gone.
      return result;
    }
    // Stands if `make` throws. All is allocated before the promise has a
    // future, since even breaking it would take memory.
    Result result = Error(kMemoryError, "out of memory");
    std::promise<Result> promise;
    Slot& slot = slots_[key];
    slot = {promise.get_future(), ++uses_};
    lock.unlock();

    const absl::Cleanup publish = [&] {
      lock.lock();
      slot.made = true;
      if (!result.ok()) slots_.erase(key);
      promise.set_value(result);
    };
    result = make();
    return Result(result);
  }

  // Of the values that nobody else holds, keeps the `count` that were last
  // asked for.
  void KeepIdle(size_t count) {
    std::vector<Slot> dropped;  // Destroyed after the lock is released.
    const std::lock_guard lock(mutex_);
    if (slots_.size() <= count) return;
    std::vector<typename Slots::iterator> idle;
    for (auto it = slots_.begin(); it != slots_.end(); ++it) {
      const Slot& slot = it->second;
      if (slot.made && slot.waiters == 0 && slot.result.get()->use_count() == 1)
        idle.push_back(it);
    }
    if (idle.size() <= count) return;
    std::nth_element(
        idle.begin(), idle.begin() + count, idle.end(),
        [](auto a, auto b) { return a->second.last_use > b->second.last_use; });
    for (size_t i = count; i < idle.size(); ++i) {
      dropped.push_back(std::move(slots_.extract(idle[i]).mapped()));
    }
  }

 private:
  struct Slot {
    std::shared_future<Result> result;
    uint64_t last_use = 0;
    int waiters = 0;  // They count as holding the value.
    bool made = false;
  };
  using Slots = std::map<Key, Slot>;

  std::mutex mutex_;
  Slots slots_;
  uint64_t uses_ = 0;
};

}  // namespace sj

#endif  // SHAPEJIT_JIT_ONCE_MAP_H_
