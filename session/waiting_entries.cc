#include "session/waiting_entries.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <set>

#include "base/digest.h"
#include "base/file.h"

namespace sj {

absl::Status WaitingEntries::Put(const std::string& entry) const {
  struct stat manifest = {};
  const mode_t mode =
      stat(manifest_.c_str(), &manifest) == 0 ? manifest.st_mode & 0644 : 0600;
  const auto put = [&]() -> absl::Status {
    if (mkdir(folder_.c_str(), 0755) != 0 && errno != EEXIST) {
      return SystemError(kFileError, "cannot create it");
    }
    SJ_RETURN_IF_ERROR(CheckFolder().status());
    const std::string name = Digest::Of({entry}).ToHex() + ".json";
    SJ_ASSIGN_OR_RETURN(PendingFile file,
                        PendingFile::Create(AT_FDCWD, folder_ / name, mode));
    SJ_RETURN_IF_ERROR(file.Write(entry));
    SJ_RETURN_IF_ERROR(file.Sync());
    return file.Publish();
  };
  // Another process may remove the folder while it is still empty.
  return put().ok() ? absl::OkStatus() : Annotate(folder_.string(), put());
}

absl::Status WaitingEntries::AddTo(std::string& text, EntryAdder& adder) {
  const absl::StatusOr<bool> exists = CheckFolder();
  if (!exists.value_or(false)) {
    return Annotate(folder_.string(), exists.status());
  }
  // In order, so that the same files give the same manifest.
  std::set<std::filesystem::path> files;
  std::error_code error;
  for (std::filesystem::directory_iterator item(folder_, error), end;
       !error && item != end; item.increment(error)) {
    if (item->path().extension() == ".json") files.insert(item->path());
  }
  absl::Status first;
  if (error) first = Error(kFileError, folder_.string(), ": ", error.message());
  for (const std::filesystem::path& file : files) {
    const auto add = [&]() -> absl::Status {
      SJ_ASSIGN_OR_RETURN(const std::string entry, ReadManifestText(file));
      SJ_ASSIGN_OR_RETURN(text, adder.Add(text, {entry}));
      added_.push_back(file);
      return absl::OkStatus();
    };
    first.Update(Annotate(file.string(), add()));
  }
  return first;
}

void WaitingEntries::RemoveAdded() const {
  for (const std::filesystem::path& file : added_) unlink(file.c_str());
  if (!added_.empty()) rmdir(folder_.c_str());
}

absl::StatusOr<bool> WaitingEntries::CheckFolder() const {
  struct stat folder = {};
  if (lstat(folder_.c_str(), &folder) != 0) return false;
  struct stat manifest = {};
  const bool owned = folder.st_uid == geteuid() || folder.st_uid == 0 ||
                     (stat(manifest_.c_str(), &manifest) == 0 &&
                      folder.st_uid == manifest.st_uid);
  if (S_ISDIR(folder.st_mode) && owned &&
      (folder.st_mode & (S_IWGRP | S_IWOTH)) == 0) {
    return true;
  }
  return Error(kFileError,
               "it is not a folder that only you or the manifest's owner can "
               "write");
}

}  // namespace sj
