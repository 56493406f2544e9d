#include "cache/disk_cache.h"

#include <algorithm>
#include <chrono>
#include <string>

namespace sj {
namespace {

// Longer than a write takes, and than the clocks of two hosts differ.
constexpr std::chrono::minutes kClockMargin(10);

// Bounds the cost of measuring at some hundred files for each one written.
constexpr int64_t kAllowancesInLimit = 100;

absl::StatusOr<std::optional<Entry>> Use(
    const absl::StatusOr<CacheFolder>& folder, const Digest& key) {
  SJ_RETURN_IF_ERROR(folder.status());
  SJ_ASSIGN_OR_RETURN(std::optional<Entry> entry, folder->Read(key));
  if (entry) folder->MarkUsed(key);
  return entry;
}

}  // namespace

absl::StatusOr<std::optional<Entry>> DiskCache::Read(const Digest& key) const {
  return Use(CacheFolder::Open(folder_), key);
}

std::vector<absl::StatusOr<StoredKernel>> DiskCache::GetAll(
    absl::Span<const Digest> keys) const {
  const absl::StatusOr<CacheFolder> folder = CacheFolder::Open(folder_);
  const auto get = [&](const Digest& key) -> absl::StatusOr<StoredKernel> {
    SJ_ASSIGN_OR_RETURN(std::optional<Entry> entry, Use(folder, key));
    if (entry) return StoredKernel{std::move(entry->binary), "the disk cache"};
    if (folder_.empty()) {
      return Error(kCacheMissError, "there is no cache folder");
    }
    return Error(kCacheMissError, "not in the cache at ", folder_.string());
  };
  std::vector<absl::StatusOr<StoredKernel>> answers;
  answers.reserve(keys.size());
  for (const Digest& key : keys) answers.push_back(get(key));
  return answers;
}

absl::Status DiskCache::Write(const Digest& key, const Entry& entry) const {
  const std::string encoded = EncodeEntry(key, entry);
  const int64_t bytes = std::ssize(encoded);
  if (bytes > kMaxEntryBytes) {
    return Error(kFileError, "the entry has ", bytes,
                 " bytes, and the limit for one is ", kMaxEntryBytes);
  }
  if (bytes > max_bytes_) {
    return Error(kFileError, "the entry has ", bytes,
                 " bytes, and the whole cache may have ", max_bytes_,
                 " (SHAPEJIT_CACHE_MAX_BYTES)");
  }
  SJ_ASSIGN_OR_RETURN(const CacheFolder folder, CacheFolder::Create(folder_));
  SJ_RETURN_IF_ERROR(folder.Write(key, encoded));
  folder.MarkUsed(key);
  const int64_t allowance = allowance_ -= bytes;
  if (allowance >= 0) return absl::OkStatus();

  SJ_ASSIGN_OR_RETURN(const std::vector<CacheFile> files, folder.List());
  const int64_t found = EntryBytes(files);
  const int64_t step = max_bytes_ / kAllowancesInLimit;
  // A full folder is cut to below the limit, so that the next writes find room.
  const int64_t goal =
      found <= max_bytes_ ? found : std::max(max_bytes_ - step, bytes);
  const std::vector<CacheFile> evicted = ChooseEvictions(files, goal);
  for (const CacheFile& file : evicted) SJ_RETURN_IF_ERROR(folder.Remove(file));
  allowance_ = std::min(max_bytes_ - (found - EntryBytes(evicted)), step);
  return absl::OkStatus();
}

std::vector<CacheFile> ChooseEvictions(std::vector<CacheFile> files,
                                       int64_t max_bytes) {
  // What was last used by a wrong clock would otherwise outlast all that is
  // new.
  const auto now = std::chrono::system_clock::now();
  const auto from_future = [&](const CacheFile& file) {
    return file.last_used > now + kClockMargin;
  };
  std::ranges::rotate(files, std::ranges::find_if(files, from_future));

  std::vector<CacheFile> evicted;
  int64_t left = EntryBytes(files);
  for (CacheFile& file : files) {
    if (file.kind == CacheFile::Kind::kTemporary) {
      if (std::chrono::abs(now - file.last_used) <= kClockMargin) continue;
    } else {
      if (left <= max_bytes) continue;
      left -= file.bytes;
    }
    evicted.push_back(std::move(file));
  }
  return evicted;
}

int64_t EntryBytes(const std::vector<CacheFile>& files) {
  int64_t bytes = 0;
  for (const CacheFile& file : files) {
    if (file.kind != CacheFile::Kind::kTemporary) bytes += file.bytes;
  }
  return bytes;
}

}  // namespace sj
