#ifndef SHAPEJIT_CACHE_DISK_CACHE_H_
#define SHAPEJIT_CACHE_DISK_CACHE_H_

#include <filesystem>
#include <optional>
#include <utility>

#include "base/digest.h"
#include "base/file.h"
#include "base/status.h"
#include "cache/entry.h"

namespace sj {

// A folder with one immutable, checksummed file for each key.
//
// Entries are code, so a folder that anyone else can write is refused. There
// are no locks and no state: any number of threads and processes may share the
// folder, and it may be deleted at any time.
class DiskCache {
 public:
  // An empty path gives a cache that holds nothing and cannot be written.
  explicit DiskCache(std::filesystem::path folder)
      : folder_(std::move(folder)) {}

  const std::filesystem::path& folder() const { return folder_; }

  // Nothing if there is no such entry. An error if the folder is unusable or
  // the entry is damaged, which Write repairs.
  absl::StatusOr<std::optional<Entry>> Read(const Digest& key) const;

  // Creates the folder if need be. Readers see the whole entry or none of it.
  absl::Status Write(const Digest& key, const Entry& entry) const;

 private:
  // The result is not open if the folder does not exist.
  absl::StatusOr<File> OpenFolder() const;
  absl::Status CreateFolder() const;

  std::filesystem::path folder_;
};

}  // namespace sj

#endif  // SHAPEJIT_CACHE_DISK_CACHE_H_
