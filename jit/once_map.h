#ifndef SHAPEJIT_JIT_ONCE_MAP_H_
#define SHAPEJIT_JIT_ONCE_MAP_H_

#include <future>
#include <map>
#include <mutex>
#include <utility>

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
  using Result = absl::StatusOr<Value>;

  Result Get(const Key& key, absl::FunctionRef<Result()> make) {
    std::unique_lock lock(mutex_);
    if (const auto found = results_.find(key); found != results_.end()) {
      const std::shared_future<Result> future = found->second;
      lock.unlock();
      return future.get();
    }
    std::promise<Result> promise;
    results_.emplace(key, promise.get_future());
    lock.unlock();

    // Stands if `make` throws.
    Result result = Error(kMemoryError, "out of memory");
    const absl::Cleanup publish = [&] {
      lock.lock();
      if (!result.ok()) results_.erase(key);
      promise.set_value(result);
    };
    result = make();
    return Result(result);
  }

 private:
  std::mutex mutex_;
  std::map<Key, std::shared_future<Result>> results_;
};

}  // namespace sj

#endif  // SHAPEJIT_JIT_ONCE_MAP_H_
