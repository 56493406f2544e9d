#include "cache/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <charconv>
#include <ctime>

#include "absl/cleanup/cleanup.h"

namespace sj {
namespace {

// With the version in the name, releases never meet each other's entries.
std::string EntryName(const Digest& key, uint32_t version = kEntryVersion) {
  return absl::StrCat(key.ToHex(), ".v", version, ".kernel");
}

// Nothing unless `name` is exactly one that this release or an earlier gives.
std::optional<CacheFile> RecogniseName(const std::string& name) {
  if (PendingFile::IsTemporaryName(name)) return CacheFile{.name = name};
  std::array<uint8_t, Digest::kSize> bytes{};
  if (name.size() < 2 * bytes.size()) return std::nullopt;
  for (size_t i = 0; i < bytes.size(); ++i) {
    std::from_chars(&name[2 * i], &name[2 * i + 2], bytes[i], 16);
  }
  const auto key = std::bit_cast<Digest>(bytes);
  for (uint32_t version = kEntryVersion; version > 0; --version) {
    if (name != EntryName(key, version)) continue;
    return CacheFile{.name = name,
                     .kind = version == kEntryVersion
                                 ? CacheFile::Kind::kEntry
                                 : CacheFile::Kind::kOlderEntry,
                     .key = key};
  }
  return std::nullopt;
}

std::chrono::system_clock::time_point ModifiedAt(const struct stat& status) {
  // A nanosecond clock spans only three centuries.
  constexpr time_t kLatest = time_t{1} << 33;
  return std::chrono::system_clock::from_time_t(
             std::clamp<time_t>(status.st_mtim.tv_sec, 0, kLatest)) +
         std::chrono::nanoseconds(status.st_mtim.tv_nsec);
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
  const File file(openat(folder.descriptor(), EntryName(key).c_str(),
                         O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!file.is_open()) {
    if (errno == ENOENT) return std::nullopt;
    return SystemError(kFileError, "cannot open it");
  }
  SJ_ASSIGN_OR_RETURN(const struct stat status, StatIfTrusted(file));
  if (!S_ISREG(status.st_mode)) return Error(kFileError, "it is not a file");
  if (status.st_size > kMaxEntryBytes) {
    return Error(kFileError, "it is too large");
  }
  std::string bytes(status.st_size, '\0');
  SJ_ASSIGN_OR_RETURN(const size_t size, file.Read(absl::MakeSpan(bytes)));
  return DecodeEntry(key, absl::string_view(bytes).substr(0, size));
}

// No fsync: an entry torn by a power cut fails its checksum and is replaced.
absl::Status WriteEntry(const File& folder, const Digest& key,
                        absl::string_view encoded) {
  SJ_ASSIGN_OR_RETURN(
      PendingFile file,
      PendingFile::Create(folder.descriptor(), EntryName(key), 0644));
  SJ_RETURN_IF_ERROR(file.Write(encoded));
  return file.Publish();
}

}  // namespace

absl::StatusOr<CacheFolder> CacheFolder::Open(
    const std::filesystem::path& path) {
  const std::string context = "cache folder " + path.string();
  File folder(open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (folder.is_open()) {
    SJ_RETURN_IF_ERROR(Annotate(context, StatIfTrusted(folder).status()));
  } else if (errno != ENOENT) {
    return SystemError(kFileError, context);
  }
  return CacheFolder(path, std::move(folder));
}

absl::StatusOr<CacheFolder> CacheFolder::Create(
    const std::filesystem::path& path) {
  if (path.empty()) {
    return Error(kFileError,
                 "there is no cache folder; set SHAPEJIT_CACHE_DIR or HOME");
  }
  const std::string failure = "cannot create cache folder " + path.string();
  // std::filesystem::create_directories cannot be given a mode.
  std::filesystem::path prefix;
  for (const std::filesystem::path& part : path) {
    prefix /= part;
    if (mkdir(prefix.c_str(), 0700) != 0 && errno != EEXIST) {
      return SystemError(kFileError, failure);
    }
  }
  SJ_ASSIGN_OR_RETURN(CacheFolder folder, Open(path));
  if (folder.folder_.is_open()) return folder;
  return Error(kFileError, failure, ": it was deleted, or is a broken link");
}

absl::StatusOr<std::optional<Entry>> CacheFolder::Read(
    const Digest& key) const {
  if (!folder_.is_open()) return std::nullopt;
  absl::StatusOr<std::optional<Entry>> entry = ReadEntry(folder_, key);
  if (entry.ok()) return entry;
  return Annotate("cache entry " + (path_ / EntryName(key)).string(),
                  entry.status());
}

absl::Status CacheFolder::Write(const Digest& key,
                                absl::string_view encoded) const {
  return Annotate("cache folder " + path_.string(),
                  WriteEntry(folder_, key, encoded));
}

// In the time of modification, since many mounts keep no time of access.
void CacheFolder::MarkUsed(const Digest& key) const {
  // UTIME_NOW has steps of milliseconds, which would leave uses unordered.
  timespec now = {};
  clock_gettime(CLOCK_REALTIME, &now);
  const std::array<timespec, 2> times = {now, now};
  utimensat(folder_.descriptor(), EntryName(key).c_str(), times.data(),
            AT_SYMLINK_NOFOLLOW);
}

absl::StatusOr<std::vector<CacheFile>> CacheFolder::List() const {
  std::vector<CacheFile> files;
  if (!folder_.is_open()) return files;
  const std::string failure = "cannot list cache folder " + path_.string();
  DIR* const stream = opendir(path_.c_str());
  if (stream == nullptr) {
    if (errno == ENOENT) return files;
    return SystemError(kFileError, failure);
  }
  const absl::Cleanup close_stream = [stream] { closedir(stream); };
  while (true) {
    errno = 0;
    const dirent* const item = readdir(stream);
    if (item == nullptr) break;
    std::optional<CacheFile> file = RecogniseName(item->d_name);
    struct stat status = {};
    if (!file ||
        fstatat(folder_.descriptor(), item->d_name, &status,
                AT_SYMLINK_NOFOLLOW) != 0 ||
        S_ISDIR(status.st_mode)) {
      continue;
    }
    file->bytes = status.st_size;
    file->last_used = ModifiedAt(status);
    files.push_back(*std::move(file));
  }
  if (errno != 0) return SystemError(kFileError, failure);
  std::ranges::sort(files, {}, &CacheFile::last_used);
  return files;
}

absl::Status CacheFolder::Remove(const CacheFile& file) const {
  const std::string failure = "cannot remove " + (path_ / file.name).string();
  if (unlinkat(folder_.descriptor(), file.name.c_str(), 0) != 0 &&
      errno != ENOENT) {
    return SystemError(kFileError, failure);
  }
  return absl::OkStatus();
}

}  // namespace sj
