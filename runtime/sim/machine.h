#ifndef SHAPEJIT_RUNTIME_SIM_MACHINE_H_
#define SHAPEJIT_RUNTIME_SIM_MACHINE_H_

#include <cstddef>
#include <cstdint>
#include <random>

#include "absl/types/span.h"
#include "base/status.h"
#include "runtime/device.h"
#include "runtime/sim/global_memory.h"

namespace sj::sim {

// How many blocks are under way at once.
inline constexpr int kResidentBlocks = 4;

// What lasts from one launch to the next.
struct Machine {
  int warp_size;
  int64_t step_budget;
  std::minstd_rand random;
  GlobalMemory memory;
  Pages on_chip;  // For stacks and shared memory. Reserved by the first launch.
};

// Runs a grid to its end on the calling thread, with a fiber for each of its
// threads. The first mistake stops it, and the error names the block and the
// thread. `geometry` is within the device's limits.
absl::Status RunGrid(Machine& machine, const Kernel& kernel, Geometry geometry,
                     absl::Span<const std::byte> args);

}  // namespace sj::sim

#endif  // SHAPEJIT_RUNTIME_SIM_MACHINE_H_
