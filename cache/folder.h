// The files of a disk cache: their names, and who may have written them.

#ifndef SHAPEJIT_CACHE_FOLDER_H_
#define SHAPEJIT_CACHE_FOLDER_H_

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "base/digest.h"
#include "base/file.h"
#include "base/status.h"
#include "cache/entry.h"

namespace sj {

// A file that this release or an earlier one made.
struct CacheFile {
  enum class Kind : uint8_t { kEntry, kOlderEntry, kTemporary };

  std::string name;
  Kind kind = Kind::kTemporary;
  Digest key;  // Of an entry.
  int64_t bytes = 0;
  std::chrono::system_clock::time_point last_used;
};

// An open folder that no other user can write. Other processes may change or
// delete it meanwhile.
class CacheFolder {
 public:
  // A folder that does not exist holds nothing.
  static absl::StatusOr<CacheFolder> Open(const std::filesystem::path& path);
  // Creates the folder and its parents, if need be.
  static absl::StatusOr<CacheFolder> Create(const std::filesystem::path& path);

  // Nothing if there is no such entry; an error if it is damaged.
  absl::StatusOr<std::optional<Entry>> Read(const Digest& key) const;
  // `encoded` comes from EncodeEntry. Readers see all of it or none.
  absl::Status Write(const Digest& key, absl::string_view encoded) const;
  // Does nothing where the entry is read-only.
  void MarkUsed(const Digest& key) const;

  // Least recently used first. Leaves out the entries of newer formats, and
  // all files that are not ours.
  absl::StatusOr<std::vector<CacheFile>> List() const;
  // Succeeds too if the file has gone already.
  absl::Status Remove(const CacheFile& file) const;

 private:
  CacheFolder(std::filesystem::path path, File folder)
      : path_(std::move(path)), folder_(std::move(folder)) {}

  std::filesystem::path path_;
  File folder_;  // Not open if the folder does not exist.
};

}  // namespace sj

#endif  // SHAPEJIT_CACHE_FOLDER_H_
