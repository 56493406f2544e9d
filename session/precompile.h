// The path of a plan, stopped after the compile: no device is needed.

#ifndef SHAPEJIT_SESSION_PRECOMPILE_H_
#define SHAPEJIT_SESSION_PRECOMPILE_H_

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "base/status.h"
#include "cache/bundle.h"
#include "graph/manifest/manifest.h"
#include "graph/program.h"
#include "jit/jit.h"
#include "jit/kernel_spec.h"
#include "runtime/target.h"

namespace sj {

struct NeededKernel {
  KernelSpec spec;
  std::string purpose;
};

// All that the covered uses can ask for, at any sizes that fit the program's
// types, where compiling is off. Each is listed once.
absl::StatusOr<std::vector<NeededKernel>> KernelsFor(const Program& program,
                                                     Coverage coverage,
                                                     const Target& target);

struct PrecompileOptions {
  int threads = 1;
  // Gets all but its manifest. If null, the kernels go to the disk cache.
  BundleContents* bundle = nullptr;
  // Called after each kernel, on one thread at a time.
  std::function<void(size_t done, size_t total)> progress;
};

// Compiles as much as it can. Returns the first failure of each entry on each
// target, with its place. Entries that fail alike share one.
std::vector<absl::Status> Precompile(const Manifest& manifest,
                                     absl::Span<const Target> targets, Jit& jit,
                                     const PrecompileOptions& options);

}  // namespace sj

#endif  // SHAPEJIT_SESSION_PRECOMPILE_H_
