#ifndef SHAPEJIT_RUNTIME_SIM_ACCESS_CHECKER_H_
#define SHAPEJIT_RUNTIME_SIM_ACCESS_CHECKER_H_

#include <cstddef>
#include <cstdint>
#include <unordered_set>
#include <vector>

#include "base/status.h"
#include "runtime/sim/global_memory.h"

namespace sj::sim {

// Checks one launch's accesses to global memory, a page at a time.
class AccessChecker {
 public:
  explicit AccessChecker(const GlobalMemory& memory) : memory_(memory) {}

  // A quick test, which most accesses that Check would allow pass.
  bool IsCleared(uintptr_t address, size_t bytes) const {
    return cleared_[address / kPageBytes % kCachedPages].Holds(address, bytes);
  }

  // Returns whether this is the first access to its page. An error is worded to
  // follow a verb.
  absl::StatusOr<bool> Check(uintptr_t address, size_t bytes);

 private:
  static constexpr size_t kPageBytes = 4096;
  static constexpr size_t kCachedPages = 4096;

  const GlobalMemory& memory_;
  std::vector<Range> cleared_{kCachedPages};
  std::unordered_set<uintptr_t> pages_;
};

}  // namespace sj::sim

#endif  // SHAPEJIT_RUNTIME_SIM_ACCESS_CHECKER_H_
