#ifndef SHAPEJIT_JIT_ONCE_MAP_H_
#define SHAPEJIT_JIT_ONCE_MAP_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/status.h"

namespace sj {

// Makes each value once, however many threads ask for it. A thread waits only
// for the key that it asked for. An error goes to all who were waiting and is
// then forgotten, so that the next request tries again.
template <typename Key, typename Value>
class OnceMap {
  struct Slot;

 public:
  using Result = absl::StatusOr<std::shared_ptr<const Value>>;

  // The duty to make one value. Its end hands `result` to all who wait.
  class Claim {
   public:
    // All is allocated before the promise has a future, since even breaking it
    // would take memory. The map is locked.
    Claim(OnceMap& map, const Key& key)
        : map_(map), key_(key), slot_(map.slots_[key]) {
      slot_ = {promise_.get_future(), ++map.uses_};
    }
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;
    ~Claim() {
      const std::lock_guard lock(map_.mutex_);
      slot_.made = true;
      if (!result.ok()) map_.slots_.erase(key_);
      promise_.set_value(result);
    }

    // It stands if the maker throws.
    Result result = Error(kMemoryError, "out of memory");

   private:
    OnceMap& map_;
    Key key_;
    std::promise<Result> promise_;
    Slot& slot_;
  };

  Result Get(const Key& key, absl::FunctionRef<Result()> make) {
    while (true) {
      if (std::optional<Result> result = Await(key)) return *std::move(result);
      if (const auto claim = TryClaim(key)) return claim->result = make();
    }
  }

  // Null if the value is made, or is being made. Whoever holds a claim must not
  // wait for another key.
  std::unique_ptr<Claim> TryClaim(const Key& key) {
    const std::lock_guard lock(mutex_);
    if (slots_.contains(key)) return nullptr;
    return std::make_unique<Claim>(*this, key);
  }

  // Nothing if the value is neither made nor being made.
  std::optional<Result> Await(const Key& key) {
    std::unique_lock lock(mutex_);
    const auto found = slots_.find(key);
    if (found == slots_.end()) return std::nullopt;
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

  // Null unless the value has been made. It never waits for that.
  std::shared_ptr<const Value> Find(const Key& key) {
    const std::lock_guard lock(mutex_);
    const auto found = slots_.find(key);
    if (found == slots_.end() || !found->second.made) return nullptr;
    found->second.last_use = ++uses_;
    return *found->second.result.get();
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
