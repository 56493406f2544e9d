#ifndef SHAPEJIT_CACHE_DISK_CACHE_H_
#define SHAPEJIT_CACHE_DISK_CACHE_H_

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "base/digest.h"
#include "base/status.h"
#include "cache/entry.h"
#include "cache/folder.h"
#include "cache/store.h"

namespace sj {

// A folder with one immutable, checksummed file for each key, from which the
// least recently used go when there are more than `max_bytes`.
//
// There are no locks and no index: any number of threads and processes may
// share the folder, and it may be deleted at any time. A writer measures the
// folder at its first write, and again when it has used up the room that it
// found, or a hundredth of the limit. So the limit is passed by at most that
// hundredth for each further process that is writing.
class DiskCache final : public KernelStore {
 public:
  // An empty path gives a cache that holds nothing and cannot be written.
  explicit DiskCache(std::filesystem::path folder,
                     int64_t max_bytes = std::numeric_limits<int64_t>::max())
      : folder_(std::move(folder)), max_bytes_(max_bytes) {}

  const std::filesystem::path& folder() const { return folder_; }

  // Nothing if there is no such entry. An error if the folder is unusable or
  // the entry is damaged, which Write repairs. A hit counts as a use.
  absl::StatusOr<std::optional<Entry>> Read(const Digest& key) const;

  // The same for many keys, with the folder opened and checked once.
  std::vector<absl::StatusOr<StoredKernel>> GetAll(
      absl::Span<const Digest> keys) const override;

  // Creates the folder if need be. Readers see the whole entry or none of it.
  absl::Status Write(const Digest& key, const Entry& entry) const;

 private:
  std::filesystem::path folder_;
  int64_t max_bytes_;
  // What may be written before the folder is measured again.
  mutable std::atomic<int64_t> allowance_ = 0;
};

// What to remove of `files`, which are in the order of CacheFolder::List, to
// leave at most `max_bytes` of entries and nothing of writers that died.
std::vector<CacheFile> ChooseEvictions(std::vector<CacheFile> files,
                                       int64_t max_bytes);

// Of the entries among `files`.
int64_t EntryBytes(const std::vector<CacheFile>& files);

}  // namespace sj

#endif  // SHAPEJIT_CACHE_DISK_CACHE_H_
