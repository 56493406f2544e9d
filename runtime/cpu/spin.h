#ifndef SHAPEJIT_RUNTIME_CPU_SPIN_H_
#define SHAPEJIT_RUNTIME_CPU_SPIN_H_

#include <chrono>

namespace sj {

// About the cost of a sleep and a wake-up: long enough to bridge the gap
// between one operator and the next, too short to be felt as load.
inline constexpr std::chrono::microseconds kSpinTime(100);

inline void RelaxCore() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Returns false if `ready` did not come true within about kSpinTime.
template <typename Ready>
bool SpinUntil(Ready ready) {
  // Reading the clock takes longer than many a wait.
  const auto try_a_while = [&] {
    for (int i = 0; i < 16; ++i, RelaxCore()) {
      if (ready()) return true;
    }
    return false;
  };
  if (try_a_while()) return true;
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  while (!try_a_while()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
  }
  return true;
}

}  // namespace sj

#endif  // SHAPEJIT_RUNTIME_CPU_SPIN_H_
