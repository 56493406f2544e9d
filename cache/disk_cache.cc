#include "cache/disk_cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <string>

namespace sj {
namespace {

// With the version in the name, releases never meet each other's entries.
std::string FileName(const Digest& key) {
  return absl::StrCat(key.ToHex(), ".v", kEntryVersion, ".kernel");
}

absl::StatusOr<struct stat> StatIfTrusted(const File& file) {
  struct stat status = {};
  if (fstat(file.descriptor(), &status) != 0) {
    return SystemError(kFileError, "cannot inspect it");
  }
  const bool owned = status.st_uid == geteuid() || status.st_uid == 0;
  if (!owned || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    return Error(kFileError, "other users can write it, and entries are code",
                 owned ? " (chmod go-w makes it usable)" : "");
  }
  return status;
}

absl::StatusOr<std::optional<Entry>> ReadEntry(const File& folder,
                                               const Digest& key) {
  // Without O_NONBLOCK, a FIFO of this name would block for ever.
  const File file(openat(folder.descriptor(), FileName(key).c_str(),
                         O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!file.is_open()) {
    if (errno == ENOENT) return std::nullopt;
    return SystemError(kFileError, "cannot open it");
  }
  SJ_ASSIGN_OR_RETURN(const struct stat status, StatIfTrusted(file));
  if (!S_ISREG(status.st_mode)) return Error(kFileError, "it is not a file");
  if (std::cmp_greater(status.st_size, kMaxEntryBytes)) {
    return Error(kFileError, "it is too large");
  }
  std::string bytes(status.st_size, '\0');
  SJ_ASSIGN_OR_RETURN(const size_t size, file.Read(absl::MakeSpan(bytes)));
  return DecodeEntry(key, absl::string_view(bytes).substr(0, size));
}

// No fsync: an entry torn by a power cut fails its checksum and is replaced.
absl::Status WriteEntry(const File& folder, const Digest& key,
                        const Entry& entry) {
  SJ_ASSIGN_OR_RETURN(
      PendingFile file,
      PendingFile::Create(folder.descriptor(), FileName(key), 0644));
  SJ_RETURN_IF_ERROR(file.Write(EncodeEntry(key, entry)));
  return file.Publish();
}

}  // namespace

absl::StatusOr<std::optional<Entry>> DiskCache::Read(const Digest& key) const {
  SJ_ASSIGN_OR_RETURN(const File folder, OpenFolder());
  if (!folder.is_open()) return std::nullopt;
  absl::StatusOr<std::optional<Entry>> entry = ReadEntry(folder, key);
  if (entry.ok()) return entry;
  return Annotate("cache entry " + (folder_ / FileName(key)).string(),
                  entry.status());
}

absl::Status DiskCache::Write(const Digest& key, const Entry& entry) const {
  SJ_RETURN_IF_ERROR(CreateFolder());
  SJ_ASSIGN_OR_RETURN(const File folder, OpenFolder());
  return Annotate("cache folder " + folder_.string(),
                  WriteEntry(folder, key, entry));
}

absl::StatusOr<File> DiskCache::OpenFolder() const {
  const std::string context = "cache folder " + folder_.string();
  File folder(open(folder_.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!folder.is_open()) {
    if (errno == ENOENT) return folder;
    return SystemError(kFileError, context);
  }
  SJ_RETURN_IF_ERROR(Annotate(context, StatIfTrusted(folder).status()));
  return folder;
}

absl::Status DiskCache::CreateFolder() const {
  if (folder_.empty()) {
    return Error(kFileError,
                 "there is no cache folder; set SHAPEJIT_CACHE_DIR or HOME");
  }
  // std::filesystem::create_directories cannot be given a mode.
  std::filesystem::path prefix;
  for (const std::filesystem::path& part : folder_) {
    prefix /= part;
    if (mkdir(prefix.c_str(), 0700) != 0 && errno != EEXIST) {
      return SystemError(kFileError,
                         "cannot create cache folder " + folder_.string());
    }
  }
  return absl::OkStatus();
}

}  // namespace sj
