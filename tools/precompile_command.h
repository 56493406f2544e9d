#ifndef SHAPEJIT_TOOLS_PRECOMPILE_COMMAND_H_
#define SHAPEJIT_TOOLS_PRECOMPILE_COMMAND_H_

#include <string>
#include <vector>

#include "absl/types/span.h"
#include "base/status.h"
#include "jit/jit.h"
#include "runtime/target.h"

namespace sj {

// Fills the disk cache from the manifest at `path`, as far as it can. Returns
// what failed, each with the path and its place in the manifest.
std::vector<absl::Status> PrecompileManifest(const std::string& path,
                                             absl::Span<const Target> targets,
                                             Jit& jit, int threads);

}  // namespace sj

#endif  // SHAPEJIT_TOOLS_PRECOMPILE_COMMAND_H_
