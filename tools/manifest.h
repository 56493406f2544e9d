// The list of calls to precompile, in the format that docs/precompile.md gives.

#ifndef SHAPEJIT_TOOLS_MANIFEST_H_
#define SHAPEJIT_TOOLS_MANIFEST_H_

#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "base/status.h"
#include "program/program.h"

namespace sj {

// An error, of the whole or of one entry, starts with the mistake's place.
struct Manifest {
  static constexpr int kVersion = 1;
  static constexpr size_t kMaxBytes = size_t{4} << 20;
  static constexpr size_t kMaxDepth = 8;
  static constexpr size_t kMaxEntries = 10000;

  struct Entry {
    std::string place;  // As in "kernels[2]".
    absl::StatusOr<Program> program;
  };

  static absl::StatusOr<Manifest> Parse(absl::string_view text);
  static absl::StatusOr<Manifest> Read(const std::string& path);

  std::vector<Entry> entries;
};

}  // namespace sj

#endif  // SHAPEJIT_TOOLS_MANIFEST_H_
