// A simulated GPU, which runs the kernels of templates/gpu/ on the host to find
// their mistakes. It is a checker, and slow.
//
// A launch is done when it returns. It fails with a device error, and leaves
// the device usable, if a thread:
//   - touches a guard zone or an unmapped address, or divides by zero;
//   - makes a misaligned pack or atomic access;
//   - races for shared memory, or reads it before it is written;
//   - waits at a barrier or a shuffle that another thread does not reach;
//   - spins, or hangs in any other way.
// Races for global memory and unwritten outputs show only as wrong results.

#ifndef SHAPEJIT_RUNTIME_SIM_SIM_DEVICE_H_
#define SHAPEJIT_RUNTIME_SIM_SIM_DEVICE_H_

#include <array>
#include <cstdint>
#include <memory>

#include "absl/strings/string_view.h"
#include "runtime/device.h"

namespace sj {

struct SimProfile {
  absl::string_view name;
  int warp_size = 32;
  bool has_64bit_atomics = true;
  int64_t max_blocks = INT32_MAX;
  // Decides the order of blocks and threads in every launch.
  uint32_t seed = 1;
  // A launch has hung after this many basic blocks, and three times those that
  // it had run before, in which no thread finishes or reaches a new page.
  int64_t step_budget = int64_t{1} << 28;
};

inline constexpr std::array<SimProfile, 4> kSimProfiles = {{
    {.name = "sim"},
    {.name = "sim:wave64", .warp_size = 64, .seed = 2},
    {.name = "sim:no-atomics64", .has_64bit_atomics = false, .seed = 3},
    {.name = "sim:tiny-grid", .max_blocks = 3, .seed = 4},
}};

// Null if `name` is none of kSimProfiles.
const SimProfile* FindSimProfile(absl::string_view name);

// Memory from the callbacks' allocator has no guard zones.
std::unique_ptr<Device> MakeSimDevice(const SimProfile& profile,
                                      const Callbacks& callbacks = {});

}  // namespace sj

#endif  // SHAPEJIT_RUNTIME_SIM_SIM_DEVICE_H_
