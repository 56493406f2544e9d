#include "base/file.h"

#include <fcntl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstdio>

#include "absl/strings/strip.h"

namespace sj {
namespace {

constexpr absl::string_view kTemporaryPrefix = ".shapejit-";
constexpr absl::string_view kTemporarySuffix = ".tmp";

}  // namespace

File::~File() {
  if (is_open()) close(descriptor_);
}

absl::StatusOr<size_t> File::Read(absl::Span<char> buffer) const {
  size_t done = 0;
  while (done < buffer.size()) {
    const ssize_t count = TEMP_FAILURE_RETRY(
        read(descriptor_, buffer.data() + done, buffer.size() - done));
    if (count < 0) return SystemError(kFileError, "cannot read");
    if (count == 0) break;
    done += count;
  }
  return done;
}

absl::Status File::Write(absl::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(write(descriptor_, bytes.data(), bytes.size()));
    if (count < 0) return SystemError(kFileError, "cannot write");
    bytes.remove_prefix(count);
  }
  return absl::OkStatus();
}

absl::Status File::Close() {
  if (close(std::exchange(descriptor_, -1)) != 0) {
    return SystemError(kFileError, "cannot write");
  }
  return absl::OkStatus();
}

absl::StatusOr<std::filesystem::path> FollowLinks(std::filesystem::path path) {
  constexpr int kMaxLinks = 40;  // As in Linux.
  for (int links = 0; links <= kMaxLinks; ++links) {
    std::error_code no_link;
    const auto target = std::filesystem::read_symlink(path, no_link);
    if (no_link) return path;
    path = path.parent_path() / target;
  }
  return Error(kFileError, "its symbolic links form a loop");
}

absl::StatusOr<PendingFile> PendingFile::Create(int folder, std::string path,
                                                mode_t mode) {
  // From the kernel, because a generator's state is shared with forks.
  uint64_t random = 0;
  if (getentropy(&random, sizeof(random)) != 0) {
    return SystemError(kFileError, "cannot name a temporary file");
  }
  const size_t name_start = path.rfind('/') + 1;  // 0 if there is no slash.
  std::string temporary =
      absl::StrCat(path.substr(0, name_start), kTemporaryPrefix,
                   absl::Hex(random), kTemporarySuffix);
  File file(openat(folder, temporary.c_str(),
                   O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (!file.is_open()) return SystemError(kFileError, "cannot create a file");
  return PendingFile(folder, std::move(path), std::move(temporary),
                     std::move(file));
}

bool PendingFile::IsTemporaryName(absl::string_view name) {
  return absl::ConsumePrefix(&name, kTemporaryPrefix) &&
         absl::ConsumeSuffix(&name, kTemporarySuffix) && !name.empty() &&
         name.find_first_not_of("0123456789abcdef") == absl::string_view::npos;
}

PendingFile::PendingFile(int folder, std::string path, std::string temporary,
                         File file)
    : folder_(folder),
      path_(std::move(path)),
      temporary_(std::move(temporary)),
      file_(std::move(file)) {}

PendingFile::PendingFile(PendingFile&& other) noexcept
    : folder_(other.folder_),
      path_(std::move(other.path_)),
      temporary_(std::exchange(other.temporary_, {})),
      file_(std::move(other.file_)) {}

PendingFile::~PendingFile() {
  if (!temporary_.empty()) unlinkat(folder_, temporary_.c_str(), 0);
}

absl::Status PendingFile::SetMode(mode_t mode) const {
  // EPERM is from a file system that keeps no modes.
  if (fchmod(file_.descriptor(), mode) != 0 && errno != EPERM) {
    return SystemError(kFileError, "cannot set the permissions");
  }
  return absl::OkStatus();
}

absl::Status PendingFile::Write(absl::string_view bytes) const {
  // To write past this limit would end the host with SIGXFSZ.
  const rlim_t size = lseek(file_.descriptor(), 0, SEEK_CUR) + bytes.size();
  if (rlimit limit = {};
      getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur) {
    return Error(kFileError,
                 "cannot write: this process may write files of only ",
                 limit.rlim_cur, " bytes (ulimit -f)");
  }
  return file_.Write(bytes);
}

absl::Status PendingFile::Sync() const {
  if (TEMP_FAILURE_RETRY(fsync(file_.descriptor())) != 0) {
    return SystemError(kFileError, "cannot write");
  }
  return absl::OkStatus();
}

absl::Status PendingFile::Publish() {
  SJ_RETURN_IF_ERROR(file_.Close());
  if (renameat(folder_, temporary_.c_str(), folder_, path_.c_str()) != 0) {
    return SystemError(kFileError, "cannot put the file in place");
  }
  temporary_.clear();
  return absl::OkStatus();
}

}  // namespace sj
