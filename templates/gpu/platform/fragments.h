// What the platforms' fragments have in common. See gpu/tensor_cores.h.

#ifndef SHAPEJIT_TEMPLATES_GPU_PLATFORM_FRAGMENTS_H_
#define SHAPEJIT_TEMPLATES_GPU_PLATFORM_FRAGMENTS_H_

#include "templates/common/numeric.h"

namespace sj::kernel {

constexpr int kFragmentSide = 16;
constexpr int kFragmentAlignment = 32;

// Which factor a fragment is, and what the lines of its square are.
enum class Factor : uint8_t { kLeftByRows, kRightByRows, kRightByColumns };

}  // namespace sj::kernel

#endif  // SHAPEJIT_TEMPLATES_GPU_PLATFORM_FRAGMENTS_H_
