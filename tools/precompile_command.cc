#include "tools/precompile_command.h"

#include "jit/toolchain.h"
#include "program/precompile.h"
#include "tools/manifest.h"

namespace sj {

std::vector<absl::Status> PrecompileManifest(const std::string& path,
                                             absl::Span<const Target> targets,
                                             Jit& jit, int threads) {
  const absl::StatusOr<Manifest> manifest = Manifest::Read(path);
  if (!manifest.ok()) return {Annotate(path, manifest.status())};

  std::vector<absl::Status> failures;
  std::vector<const Program*> programs;
  std::vector<std::string> places;
  for (const auto& [place, program] : manifest->entries) {
    if (program.ok()) {
      programs.push_back(&*program);
      places.push_back(absl::StrCat(path, ": ", place));
    } else {
      failures.push_back(Annotate(path, program.status()));
    }
  }
  for (const Target& target : targets) {
    // Said once, rather than for each entry.
    if (const auto toolchain = ToolchainFor(target); !toolchain.ok()) {
      failures.push_back(Annotate(target.ToString(), toolchain.status()));
      continue;
    }
    const std::vector<absl::Status> results =
        Precompile(programs, target, jit, threads);
    for (size_t i = 0; i < results.size(); ++i) {
      if (!results[i].ok()) failures.push_back(Annotate(places[i], results[i]));
    }
  }
  return failures;
}

}  // namespace sj
