#ifndef SHAPEJIT_TOOLS_PRECOMPILE_COMMAND_H_
#define SHAPEJIT_TOOLS_PRECOMPILE_COMMAND_H_

#include <optional>
#include <string>
#include <vector>

#include "base/status.h"
#include "jit/jit.h"
#include "runtime/target.h"

namespace sj {

struct PrecompileRequest {
  std::string source;           // A manifest, or a bundle that carries one.
  std::vector<Target> targets;  // If there are none, that bundle's own.
  std::optional<std::string> bundle;  // To write; else the cache is filled.
  int threads = 1;
};

// Returns what failed, each with the source and its place in the manifest. The
// bundle is written only if nothing did. Shows its progress if standard error
// is a terminal.
std::vector<absl::Status> RunPrecompile(const PrecompileRequest& request,
                                        Jit& jit);

}  // namespace sj

#endif  // SHAPEJIT_TOOLS_PRECOMPILE_COMMAND_H_
