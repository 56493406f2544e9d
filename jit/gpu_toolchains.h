// The toolchains of the GPU vendors. Each call looks for the compiler again, so
// one that is installed or upgraded under a running host is noticed.

#ifndef SHAPEJIT_JIT_GPU_TOOLCHAINS_H_
#define SHAPEJIT_JIT_GPU_TOOLCHAINS_H_

#include <string>
#include <vector>

#include "base/status.h"
#include "jit/toolchain.h"
#include "runtime/target.h"

namespace sj {

// An error says what to install.
absl::StatusOr<Toolchain> NvrtcToolchain(const Target& target);
absl::StatusOr<Toolchain> HiprtcToolchain(const Target& target);

// Turns clang's options for the host into those for the simulator.
void AddSimOptions(const Target& target, std::vector<std::string>& options);

}  // namespace sj

#endif  // SHAPEJIT_JIT_GPU_TOOLCHAINS_H_
