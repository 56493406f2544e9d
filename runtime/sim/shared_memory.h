#ifndef SHAPEJIT_RUNTIME_SIM_SHARED_MEMORY_H_
#define SHAPEJIT_RUNTIME_SIM_SHARED_MEMORY_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/status.h"
#include "runtime/sim/global_memory.h"
#include "templates/gpu/platform/sim_calls.h"

namespace sj::sim {

// One block's shared memory. It remembers who has touched each byte since the
// last barrier, so it finds a race in whatever order the threads run.
class SharedMemory {
 public:
  static constexpr size_t kArenaBytes = size_t{1} << 20;

  // The objects and their guard zones go in the kArenaBytes at `arena`.
  explicit SharedMemory(std::byte* arena) : arena_(arena) {}

  // The object for `key`, poisoned on the first call. Null if there is no room.
  void* Object(const void* key, size_t bytes);

  // An error is worded to follow a verb.
  absl::Status Touch(uintptr_t address, size_t bytes, kernel::Access access,
                     int thread);

  void PassBarrier() { ++barriers_; }

 private:
  static constexpr int16_t kNobody = -1;
  static constexpr int16_t kSeveral = -2;

  struct History {
    uint32_t barriers = 0;  // When `threads` was last true.
    std::array<int16_t, 3> threads = {kNobody, kNobody, kNobody};  // By Access.
    bool written = false;
  };

  struct Placed {
    const void* key;
    Range range;
    std::vector<History> histories;
  };

  // Returns whether the access is free of races.
  bool Record(History& history, kernel::Access access, int thread) const;

  std::byte* arena_;
  std::vector<Placed> objects_;
  size_t used_bytes_ = 0;
  uint32_t barriers_ = 0;
};

}  // namespace sj::sim

#endif  // SHAPEJIT_RUNTIME_SIM_SHARED_MEMORY_H_
