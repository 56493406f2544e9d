// What a binary is compiled for. Binaries belong to targets; modules belong to
// devices.

#ifndef SHAPEJIT_RUNTIME_TARGET_H_
#define SHAPEJIT_RUNTIME_TARGET_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "base/dtype.h"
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
  // The CUDA release that a device's driver is for, as in 12, or 0. It loads
  // nothing that a later NVRTC has built.
  int driver_release = 0;

  // Whether it runs the kernels of templates/gpu/.
  bool is_gpu() const { return backend != Backend::kCpu; }

  // Of an NVIDIA GPU, as in 90 for sm_90 and sm_90a. Otherwise 0.
  int ComputeCapability() const;
  // Whether it has the primitives of templates/gpu/tensor_cores.h for a dtype.
  bool HasTensorCoresFor(DType dtype) const;

  // As in "cpu:znver3".
  std::string ToString() const;
  // With the features, as in "cpu:znver3 +avx2 -sse4a".
  std::string ToFullString() const;
};

// This processor, with the features that it and its kernel allow.
Target HostTarget();

// Reads "cpu", "cpu:x86-64-v3", "cuda:sm_90" or "hip:gfx90a". Whether a
// well-formed architecture exists is for its compiler to say.
absl::StatusOr<Target> ParseTarget(absl::string_view text);
// Reads what ToFullString gives.
absl::StatusOr<Target> ParseFullTarget(absl::string_view text);

// What a compiler must add to and take from a CPU target's architecture, so
// that its code needs no feature that CheckRunsOn does not ask for.
std::vector<std::string> FeaturesToCompileWith(const Target& target);

// OK only if `device` is sure to run code that was compiled for `built`.
// Otherwise the error says what it lacks.
absl::Status CheckRunsOn(const Target& built, const Target& device);

// The positions of the targets that `device` can run, those that use more of
// its features first. Equals keep their order.
std::vector<size_t> RankTargets(absl::Span<const Target> targets,
                                const Target& device);

// The targets that stand for whole generations of processors, the newest first.
std::vector<Target> PortableCpuTargets();

}  // namespace sj

#endif  // SHAPEJIT_RUNTIME_TARGET_H_
