// Which compiler builds for a target, and with what options.

#ifndef SHAPEJIT_JIT_TOOLCHAIN_H_
#define SHAPEJIT_JIT_TOOLCHAIN_H_

#include <filesystem>
#include <string>
#include <vector>

#include "base/status.h"
#include "runtime/target.h"

namespace sj {

struct Toolchain {
  // The file name of the program that holds the compiler.
  std::string worker;
  // For a vendor's worker: `identity`, so that a new build gets new workers,
  // and then the paths of the libraries to load.
  std::vector<std::string> worker_arguments;
  // Names the compiler's build, with no path in it. Known without starting it.
  std::string identity;
  std::vector<std::string> options;

  // What starts the worker, if it is in `folder`.
  std::vector<std::string> Command(const std::filesystem::path& folder) const;
};

// Starts and loads nothing. An error means that the compiler is not installed.
absl::StatusOr<Toolchain> ToolchainFor(const Target& target);

}  // namespace sj

#endif  // SHAPEJIT_JIT_TOOLCHAIN_H_
