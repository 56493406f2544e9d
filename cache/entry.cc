#include "cache/entry.h"

#include <array>
#include <bit>
#include <cstring>
#include <numeric>

namespace sj {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::array<char, 8> kMagic = {'s', 'h', 'a', 'p', 'e', 'j', 'i', 't'};

// In the order in which they follow the header.
constexpr std::array kEntryFields = {&Entry::description, &Entry::target,
                                     &Entry::kernel, &Entry::binary};

struct Header {
  std::array<char, 8> magic = kMagic;
  uint32_t version = kEntryVersion;
  std::array<uint32_t, kEntryFields.size()> sizes{};
  Digest key;
};
static_assert(sizeof(Header) == 60, "no padding");

}  // namespace

std::string EncodeEntry(const Digest& key, const Entry& entry) {
  Header header = {.key = key};
  std::string body(sizeof(header), '\0');
  for (size_t i = 0; i < kEntryFields.size(); ++i) {
    const std::string& field = entry.*kEntryFields[i];
    header.sizes[i] = static_cast<uint32_t>(field.size());
    body += field;
  }
  std::memcpy(body.data(), &header, sizeof(header));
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
  absl::string_view payload = body.substr(sizeof(header));
  if (header.magic != kMagic || header.version != kEntryVersion ||
      std::accumulate(header.sizes.begin(), header.sizes.end(), uint64_t{0}) !=
          payload.size()) {
    return Error(kFileError, "it is not an entry of version ", kEntryVersion);
  }
  if (header.key != key) return Error(kFileError, "it is for another key");
  Entry entry;
  for (size_t i = 0; i < kEntryFields.size(); ++i) {
    entry.*kEntryFields[i] = std::string(payload.substr(0, header.sizes[i]));
    payload.remove_prefix(header.sizes[i]);
  }
  return entry;
}

}  // namespace sj
