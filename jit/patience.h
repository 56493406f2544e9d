#ifndef SHAPEJIT_JIT_PATIENCE_H_
#define SHAPEJIT_JIT_PATIENCE_H_

#include <algorithm>
#include <chrono>

namespace sj {

// How much longer a process will wait for a server, over all its requests. Once
// that is spent, the server is left alone for a while. Not thread-safe.
class Patience {
 public:
  using Clock = std::chrono::steady_clock;

  static constexpr Clock::duration kFull = std::chrono::seconds(1);
  static constexpr Clock::duration kRest = std::chrono::minutes(10);

  Clock::duration Left(Clock::time_point now) const {
    return now - changed_ >= kRest ? kFull : left_;
  }

  // For the end of a wait that could have gone on until `deadline`.
  void Keep(Clock::time_point deadline, Clock::time_point now) {
    left_ = std::clamp(deadline - now, Clock::duration::zero(), kFull);
    changed_ = now;
  }

 private:
  Clock::duration left_ = kFull;
  Clock::time_point changed_;
};

}  // namespace sj

#endif  // SHAPEJIT_JIT_PATIENCE_H_
