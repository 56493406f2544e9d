// The calls and programs to precompile. docs/formats.md describes the format.

#ifndef SHAPEJIT_GRAPH_MANIFEST_MANIFEST_H_
#define SHAPEJIT_GRAPH_MANIFEST_MANIFEST_H_

#include <cstddef>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "base/digest.h"
#include "base/file.h"
#include "base/status.h"
#include "graph/passes/passes.h"
#include "graph/program.h"

namespace sj {

// The uses of a program that an entry stands for, besides a contiguous plan.
struct Coverage {
  PassSet passes() const { return relaxed ? kRelaxedPasses : kExactPasses; }

  // Eager calls. The program is then one node, over all its inputs.
  bool eager = false;
  bool strided = false;
  // Whether its plans are relaxed, and not exact.
  bool relaxed = false;
};

// An error, of the whole or of one entry, starts with the mistake's place.
struct Manifest {
  static constexpr int kVersion = 1;
  static constexpr size_t kMaxBytes = size_t{32} << 20;
  static constexpr size_t kMaxDepth = 8;
  static constexpr size_t kMaxEntries = 100000;

  struct Entry {
    std::string place;  // As in "kernels[2]".
    absl::StatusOr<Program> program;
    Coverage coverage;
  };

  static absl::StatusOr<Manifest> Parse(absl::string_view text);

  std::vector<Entry> entries;
};

// Stops soon after Manifest::kMaxBytes, at a text that Parse refuses.
absl::StatusOr<std::string> ReadManifestText(const File& file);
absl::StatusOr<std::string> ReadManifestText(const std::string& path);

// Adds entries to manifests. It remembers the last that it returned, and does
// not parse that again.
class EntryAdder {
 public:
  // The manifest `text`, unchanged but for those of `entries` that it lacks. An
  // empty text counts as a manifest of no entries.
  absl::StatusOr<std::string> Add(absl::string_view text,
                                  absl::Span<const std::string> entries);

 private:
  std::string text_;  // What the other members describe, unless it is empty.
  std::set<Digest> known_;
  size_t count_ = 0;
};

}  // namespace sj

#endif  // SHAPEJIT_GRAPH_MANIFEST_MANIFEST_H_
