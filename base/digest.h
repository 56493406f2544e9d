// Cryptographic digests, the same in every process.

#ifndef SHAPEJIT_BASE_DIGEST_H_
#define SHAPEJIT_BASE_DIGEST_H_

#include <array>
#include <compare>
#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace sj {

class Digest {
 public:
  static constexpr size_t kSize = 32;

  // BLAKE3 of the fields, each preceded by its length so that no two lists of
  // fields have the same encoding.
  static Digest Of(absl::Span<const absl::string_view> fields);

  absl::string_view bytes() const { return {bytes_.data(), kSize}; }
  std::string ToHex() const;

  friend auto operator<=>(const Digest&, const Digest&) = default;

 private:
  std::array<char, kSize> bytes_{};
};

// As fast as memory is read, but collisions can be made. So equal hashes prove
// nothing.
uint64_t QuickHash(absl::string_view bytes);

}  // namespace sj

#endif  // SHAPEJIT_BASE_DIGEST_H_
