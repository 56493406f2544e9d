#ifndef SHAPEJIT_RUNTIME_SIM_GLOBAL_MEMORY_H_
#define SHAPEJIT_RUNTIME_SIM_GLOBAL_MEMORY_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>

#include "base/status.h"

namespace sj::sim {

// Fills new memory. As an element of any type, it is large and not a NaN.
inline constexpr uint8_t kPoison = 0x7b;

struct Range {
  uintptr_t begin = 0;
  uintptr_t end = 0;

  bool Holds(uintptr_t address, size_t bytes) const {
    return address >= begin && address <= end && bytes <= end - address;
  }
};

struct Unmapper {
  size_t bytes = 0;
  void operator()(std::byte* pages) const;
};
using Pages = std::unique_ptr<std::byte, Unmapper>;

// Memory that costs nothing until it is touched. Null if there is no room.
Pages ReservePages(size_t bytes);

// The simulator's buffers, each between two guard zones. The rest of the host's
// memory is open to kernels too, but its bounds are unknown.
class GlobalMemory {
 public:
  // Poisoned, except for the middle of a very large buffer. Null if there is no
  // room.
  std::byte* Allocate(size_t bytes);
  void Free(void* data);

  // The widest range round these bytes that is clear of guard zones, or an
  // error, worded to follow a verb, if they are not clear themselves.
  absl::StatusOr<Range> RangeAround(uintptr_t address, size_t bytes) const;

 private:
  struct Allocation {
    Pages pages;
    Range data;
  };

  // By the end of the upper guard zone.
  std::map<uintptr_t, Allocation> allocations_;
};

}  // namespace sj::sim

#endif  // SHAPEJIT_RUNTIME_SIM_GLOBAL_MEMORY_H_
