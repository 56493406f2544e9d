// The path of a plan, stopped after the compile: no device is needed.

#ifndef SHAPEJIT_PROGRAM_PRECOMPILE_H_
#define SHAPEJIT_PROGRAM_PRECOMPILE_H_

#include <string>
#include <vector>

#include "absl/types/span.h"
#include "base/status.h"
#include "jit/jit.h"
#include "jit/kernel_spec.h"
#include "program/program.h"
#include "runtime/target.h"

namespace sj {

struct NeededKernel {
  KernelSpec spec;
  std::string purpose;
};

// All that contiguous calls which fit the program's types can ask for, eager or
// prepared. A kernel may be listed more than once.
absl::StatusOr<std::vector<NeededKernel>> KernelsFor(const Program& program,
                                                     const Target& target);

// Stores those kernels in the disk cache, up to `threads` at a time. Returns
// the first error of each program; one that fails does not stop the others.
std::vector<absl::Status> Precompile(absl::Span<const Program* const> programs,
                                     const Target& target, Jit& jit,
                                     int threads);

}  // namespace sj

#endif  // SHAPEJIT_PROGRAM_PRECOMPILE_H_
