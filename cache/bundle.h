// One read-only file of binaries for several targets, with the manifest that
// they were built from. docs/formats.md describes the format.

#ifndef SHAPEJIT_CACHE_BUNDLE_H_
#define SHAPEJIT_CACHE_BUNDLE_H_

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "base/digest.h"
#include "base/status.h"

namespace sj {

struct BundleContents {
  // A target's position in `targets`, and a kernel's key.
  using Name = std::pair<uint64_t, Digest>;

  std::vector<std::string> targets;  // None holds a line break.
  std::string manifest;
  // Stands for all that the binaries and the code that launches them agree on.
  Digest release;
  std::map<Name, std::string> binaries;
};

std::string EncodeBundle(const BundleContents& contents);

// Reads each part when it is asked for, and hands out only what has passed its
// checksum. So a bundle costs no memory for what is not used, and is safe even
// if its file is overwritten. Thread-safe.
class Bundle {
 public:
  static constexpr uint64_t kVersion = 1;
  static constexpr absl::string_view kMagic = "shapejit bundle\n";
  static constexpr uint64_t kMaxPartBytes = uint64_t{256} << 20;

  struct Location {
    uint64_t offset = 0;
    uint64_t size = 0;
    Digest digest;
  };
  using Index = std::map<BundleContents::Name, Location>;

  // These read no further than the targets, and so take any release's bundle.
  static absl::StatusOr<Bundle> Open(const std::filesystem::path& path);
  // `bytes` outlive the result.
  static absl::StatusOr<Bundle> Parse(absl::string_view bytes);

  // Whether it is a regular file that starts as a bundle does.
  static bool IsAt(const std::filesystem::path& path);

  absl::Span<const std::string> targets() const { return targets_; }
  absl::StatusOr<std::string> ReadManifest() const;

  // Nothing if the bundle is of another release, or another format.
  absl::StatusOr<std::optional<Index>> ReadIndex(const Digest& release) const;
  absl::StatusOr<std::string> ReadBinary(const Location& location) const;

 private:
  // Fills the buffer from an offset. Both lie within the size.
  using Reader = std::function<absl::Status(uint64_t, absl::Span<char>)>;

  Bundle(Reader reader, uint64_t size)
      : reader_(std::move(reader)), size_(size) {}

  static absl::StatusOr<Bundle> OpenFile(const std::filesystem::path& path);
  bool HasMagic() const;
  absl::Status ReadTargets();
  absl::StatusOr<std::string> ReadBytes(uint64_t offset, uint64_t size) const;
  // The number of bytes that the block at `offset` holds.
  absl::StatusOr<uint64_t> ReadBlockSize(uint64_t offset) const;
  absl::StatusOr<std::string> ReadBlock(uint64_t offset) const;

  Reader reader_;
  uint64_t size_;
  std::vector<std::string> targets_;
  uint64_t manifest_offset_ = 0;
};

}  // namespace sj

#endif  // SHAPEJIT_CACHE_BUNDLE_H_
