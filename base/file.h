// File descriptors, and files that appear whole or not at all.

#ifndef SHAPEJIT_BASE_FILE_H_
#define SHAPEJIT_BASE_FILE_H_

#include <sys/types.h>

#include <filesystem>
#include <string>
#include <utility>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "base/status.h"

namespace sj {

// Owns a file descriptor; a negative one stands for none.
class File {
 public:
  explicit File(int descriptor = -1) : descriptor_(descriptor) {}
  File(File&& other) noexcept
      : descriptor_(std::exchange(other.descriptor_, -1)) {}
  File& operator=(File&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~File();

  bool is_open() const { return descriptor_ >= 0; }
  int descriptor() const { return descriptor_; }

  // Fills `buffer` unless the file ends first. Returns the bytes read.
  absl::StatusOr<size_t> Read(absl::Span<char> buffer) const;
  absl::Status Write(absl::string_view bytes) const;
  // Some file systems report a failed write only here.
  absl::Status Close();

 private:
  int descriptor_;
};

// The file that opening `path` would reach or create, so that replacing it
// leaves a link to it in place.
absl::StatusOr<std::filesystem::path> FollowLinks(std::filesystem::path path);

// A file that is written under a random name and takes its real one in a
// single step. If that step is never reached, nothing is left behind.
class PendingFile {
 public:
  // A relative `path` starts at `folder`: AT_FDCWD, or a descriptor that
  // outlives this object.
  static absl::StatusOr<PendingFile> Create(int folder, std::string path,
                                            mode_t mode);

  // Whether `name` is of the form that a file has until it is published. Such
  // a file remains if its writer is killed.
  static bool IsTemporaryName(absl::string_view name);

  PendingFile(PendingFile&& other) noexcept;
  PendingFile& operator=(PendingFile&&) = delete;
  ~PendingFile();

  // Unlike the mode that it was created with, this ignores the umask.
  absl::Status SetMode(mode_t mode) const;
  absl::Status Write(absl::string_view bytes) const;
  // Without this, a power cut may leave neither the old file nor the new.
  absl::Status Sync() const;
  absl::Status Publish();

 private:
  PendingFile(int folder, std::string path, std::string temporary, File file);

  int folder_;
  std::string path_;
  std::string temporary_;  // Empty once published or moved from.
  File file_;
};

}  // namespace sj

#endif  // SHAPEJIT_BASE_FILE_H_
