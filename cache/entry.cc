#include "cache/entry.h"

#include <array>
#include <bit>
#include <cstring>

namespace sj {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::array<char, 8> kMagic = {'s', 'h', 'a', 'p', 'e', 'j', 'i', 't'};

struct Header {
  std::array<char, 8> magic = kMagic;
  uint32_t version = kEntryVersion;
  uint32_t description_size = 0;
  uint64_t binary_size = 0;
  Digest key;
};
static_assert(sizeof(Header) == 56, "no padding");

}  // namespace

std::string EncodeEntry(const Digest& key, const Entry& entry) {
  const Header header = {
      .description_size = static_cast<uint32_t>(entry.description.size()),
      .binary_size = entry.binary.size(),
      .key = key};
  const std::string body = absl::StrCat(
      absl::string_view(reinterpret_cast<const char*>(&header), sizeof(header)),
      entry.description, entry.binary);
  return absl::StrCat(body, Digest::Of({body}).bytes());
}

absl::StatusOr<Entry> DecodeEntry(const Digest& key, absl::string_view bytes) {
  if (bytes.size() < sizeof(Header) + Digest::kSize) {
    return Error(kFileError, "it is cut short");
  }
  const absl::string_view body = bytes.substr(0, bytes.size() - Digest::kSize);
  if (Digest::Of({body}).bytes() != bytes.substr(body.size())) {
    return Error(kFileError, "its checksum is wrong");
  }
  Header header;
  std::memcpy(static_cast<void*>(&header), body.data(), sizeof(header));
  const absl::string_view payload = body.substr(sizeof(header));
  if (header.magic != kMagic || header.version != kEntryVersion ||
      header.description_size > payload.size() ||
      header.binary_size != payload.size() - header.description_size) {
    return Error(kFileError, "it is not an entry of version ", kEntryVersion);
  }
  if (header.key != key) return Error(kFileError, "it is for another key");
  return Entry{std::string(payload.substr(0, header.description_size)),
               std::string(payload.substr(header.description_size))};
}

}  // namespace sj
