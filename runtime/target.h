// What a binary is compiled for. Binaries belong to targets; modules belong to
// devices.

#ifndef SHAPEJIT_RUNTIME_TARGET_H_
#define SHAPEJIT_RUNTIME_TARGET_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "base/status.h"

namespace sj {

enum class Backend : uint8_t { kCpu, kCuda, kHip, kSim };

struct Target {
  Backend backend = Backend::kCpu;
  // As the compiler names it: "znver3", "x86-64-v3", "sm_90", "gfx90a". Never
  // "native". For the simulator, this and `features` are the host's.
  std::string architecture;
  // Sorted differences from the architecture, as in "+avx2" and "-sse4a".
  std::vector<std::string> features;

  // Of a GPU.
  int warp_size = 0;
  bool has_64bit_atomics = true;

  // Whether it runs the kernels of templates/gpu/.
  bool is_gpu() const { return backend != Backend::kCpu; }

  // As in "cpu:znver3".
  std::string ToString() const;
};

// This processor, with the features that it and its kernel allow.
Target HostTarget();

// Reads "cpu", "cpu:x86-64-v3", "cuda:sm_90" or "hip:gfx90a". Whether a
// well-formed architecture exists is for its compiler to say.
absl::StatusOr<Target> ParseTarget(absl::string_view text);

}  // namespace sj

#endif  // SHAPEJIT_RUNTIME_TARGET_H_
