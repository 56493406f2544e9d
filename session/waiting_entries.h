#ifndef SHAPEJIT_SESSION_WAITING_ENTRIES_H_
#define SHAPEJIT_SESSION_WAITING_ENTRIES_H_

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "base/status.h"
#include "graph/manifest/manifest.h"

namespace sj {

// The folder beside a manifest where recorded entries wait while they cannot be
// added to it. Each is a file of its own, so there is no lock, and they outlast
// their process.
class WaitingEntries {
 public:
  // `manifest` is not a link.
  explicit WaitingEntries(std::filesystem::path manifest)
      : manifest_(std::move(manifest)),
        folder_(manifest_.string() + ".waiting") {}

  const std::filesystem::path& folder() const { return folder_; }

  absl::Status Put(const std::string& entry) const;

  // Adds to the manifest's `text` all that it can. The error is that of the
  // first one that it cannot add.
  absl::Status AddTo(std::string& text, EntryAdder& adder);

  // For when that text has been saved. The folder goes with its last entry.
  void RemoveAdded() const;

 private:
  // False if there is no folder. An error if it cannot be trusted as much as
  // the manifest is, since an entry may hold code.
  absl::StatusOr<bool> CheckFolder() const;

  std::filesystem::path manifest_;
  std::filesystem::path folder_;
  std::vector<std::filesystem::path> added_;
};

}  // namespace sj

#endif  // SHAPEJIT_SESSION_WAITING_ENTRIES_H_
