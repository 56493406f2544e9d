#include "cache/bundle.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <bit>
#include <cerrno>
#include <cstring>
#include <memory>
#include <type_traits>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/file.h"

namespace sj {
namespace {

static_assert(std::endian::native == std::endian::little);

// A block is a size, that many bytes, and their digest.
constexpr uint64_t kBlockOverhead = sizeof(uint64_t) + Digest::kSize;

struct IndexHeader {
  uint64_t version = Bundle::kVersion;
  Digest release;
};

// The binaries follow the index, in the order of its rows.
struct IndexRow {
  uint64_t target = 0;
  Digest key;
  uint64_t size = 0;
  Digest digest;
};

template <typename T>
  requires std::has_unique_object_representations_v<T>
absl::string_view BytesOfField(const T& field) {
  return {reinterpret_cast<const char*>(&field), sizeof(T)};
}

// `bytes` are long enough.
template <typename T>
T TakeField(absl::string_view& bytes) {
  T field;
  std::memcpy(static_cast<void*>(&field), bytes.data(), sizeof(T));
  bytes.remove_prefix(sizeof(T));
  return field;
}

void AppendBlock(std::string& bundle, absl::string_view bytes) {
  absl::StrAppend(&bundle, BytesOfField(uint64_t{bytes.size()}), bytes,
                  Digest::Of({bytes}).bytes());
}

absl::Status DamagedBundle(absl::string_view how) {
  return Error(kFileError, "it is damaged: ", how);
}

}  // namespace

std::string EncodeBundle(const BundleContents& contents) {
  std::string index(BytesOfField(IndexHeader{.release = contents.release}));
  for (const auto& [name, binary] : contents.binaries) {
    absl::StrAppend(
        &index, BytesOfField(IndexRow{name.first, name.second, binary.size(),
                                      Digest::Of({binary})}));
  }
  std::string bundle(Bundle::kMagic);
  AppendBlock(bundle, absl::StrJoin(contents.targets, "\n"));
  AppendBlock(bundle, contents.manifest);
  AppendBlock(bundle, index);
  for (const auto& [name, binary] : contents.binaries) bundle += binary;
  return bundle;
}

absl::StatusOr<Bundle> Bundle::Open(const std::filesystem::path& path) {
  SJ_ASSIGN_OR_RETURN(Bundle bundle, OpenFile(path));
  SJ_RETURN_IF_ERROR(bundle.ReadTargets());
  return bundle;
}

absl::StatusOr<Bundle> Bundle::Parse(absl::string_view bytes) {
  const auto read = [bytes](uint64_t offset, absl::Span<char> buffer) {
    bytes.copy(buffer.data(), buffer.size(), offset);
    return absl::OkStatus();
  };
  Bundle bundle(read, bytes.size());
  SJ_RETURN_IF_ERROR(bundle.ReadTargets());
  return bundle;
}

bool Bundle::IsAt(const std::filesystem::path& path) {
  // Even opening a pipe would disturb its writer.
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return false;
  const absl::StatusOr<Bundle> bundle = OpenFile(path);
  return bundle.ok() && bundle->HasMagic();
}

absl::StatusOr<std::string> Bundle::ReadManifest() const {
  return ReadBlock(manifest_offset_);
}

absl::StatusOr<std::optional<Bundle::Index>> Bundle::ReadIndex(
    const Digest& release) const {
  SJ_ASSIGN_OR_RETURN(const uint64_t skipped, ReadBlockSize(manifest_offset_));
  uint64_t offset = manifest_offset_ + kBlockOverhead + skipped;
  SJ_ASSIGN_OR_RETURN(const std::string block, ReadBlock(offset));
  offset += kBlockOverhead + block.size();

  const IndexHeader ours = {.release = release};
  absl::string_view rows = block;
  if (!absl::ConsumePrefix(&rows, BytesOfField(ours))) return std::nullopt;
  Index index;
  while (rows.size() >= sizeof(IndexRow)) {
    const auto row = TakeField<IndexRow>(rows);
    if (row.size > size_ - offset) return DamagedBundle("it is cut short");
    index[{row.target, row.key}] = {offset, row.size, row.digest};
    offset += row.size;
  }
  if (!rows.empty() || offset != size_) {
    return DamagedBundle("it is longer than its index says");
  }
  return index;
}

absl::StatusOr<std::string> Bundle::ReadBinary(const Location& location) const {
  SJ_ASSIGN_OR_RETURN(std::string binary,
                      ReadBytes(location.offset, location.size));
  if (Digest::Of({binary}) == location.digest) return binary;
  return DamagedBundle("a kernel's checksum is wrong");
}

absl::StatusOr<Bundle> Bundle::OpenFile(const std::filesystem::path& path) {
  // Without O_NONBLOCK, a FIFO would block for ever.
  const auto file = std::make_shared<const File>(
      open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  struct stat status = {};
  if (!file->is_open() || fstat(file->descriptor(), &status) != 0) {
    return SystemError(kFileError, "cannot open it");
  }
  if (!S_ISREG(status.st_mode)) return Error(kFileError, "it is not a file");
  // Not mapped, since a file that is cut short would then kill the process.
  const auto read = [file](uint64_t offset, absl::Span<char> buffer) {
    while (!buffer.empty()) {
      const ssize_t count = TEMP_FAILURE_RETRY(
          pread(file->descriptor(), buffer.data(), buffer.size(), offset));
      if (count < 0) return SystemError(kFileError, "cannot read it");
      if (count == 0) return DamagedBundle("it is cut short");
      buffer.remove_prefix(count);
      offset += count;
    }
    return absl::OkStatus();
  };
  return Bundle(read, status.st_size);
}

bool Bundle::HasMagic() const {
  return ReadBytes(0, kMagic.size()).value_or("") == kMagic;
}

absl::Status Bundle::ReadTargets() {
  if (!HasMagic()) {
    return Error(kFileError,
                 "it is not a bundle; `shapejit precompile -o` makes one");
  }
  SJ_ASSIGN_OR_RETURN(const std::string lines, ReadBlock(kMagic.size()));
  targets_ = absl::StrSplit(lines, '\n', absl::SkipEmpty());
  manifest_offset_ = kMagic.size() + kBlockOverhead + lines.size();
  return absl::OkStatus();
}

absl::StatusOr<std::string> Bundle::ReadBytes(uint64_t offset,
                                              uint64_t size) const {
  if (offset > size_ || size > size_ - offset) {
    return DamagedBundle("it is cut short");
  }
  if (size > kMaxPartBytes) return DamagedBundle("a part is too large");
  std::string bytes(size, '\0');
  SJ_RETURN_IF_ERROR(reader_(offset, absl::MakeSpan(bytes)));
  return bytes;
}

absl::StatusOr<uint64_t> Bundle::ReadBlockSize(uint64_t offset) const {
  SJ_ASSIGN_OR_RETURN(const std::string field,
                      ReadBytes(offset, sizeof(uint64_t)));
  absl::string_view rest = field;
  const auto size = TakeField<uint64_t>(rest);
  if (size > size_) return DamagedBundle("it is cut short");
  return size;
}

absl::StatusOr<std::string> Bundle::ReadBlock(uint64_t offset) const {
  SJ_ASSIGN_OR_RETURN(const uint64_t size, ReadBlockSize(offset));
  offset += sizeof(uint64_t);
  SJ_ASSIGN_OR_RETURN(std::string bytes, ReadBytes(offset, size));
  SJ_ASSIGN_OR_RETURN(const std::string digest,
                      ReadBytes(offset + size, Digest::kSize));
  if (Digest::Of({bytes}).bytes() == digest) return bytes;
  return DamagedBundle("a checksum is wrong");
}

}  // namespace sj
