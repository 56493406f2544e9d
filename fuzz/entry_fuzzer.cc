// The input is a cache entry less its checksum, which no mutation would get
// right.

#include <cstddef>
#include <cstdint>
#include <string>

#include "cache/entry.h"
#include "fuzz/require.h"

namespace sj {
namespace {

// Whatever is accepted is exactly what the encoder writes.
void CheckDecoding(const Digest& key, const std::string& bytes) {
  const absl::StatusOr<Entry> entry = DecodeEntry(key, bytes);
  if (!entry.ok()) return;
  Require(EncodeEntry(key, *entry) == bytes, "it has two encodings");
  Require(!DecodeEntry(Digest::Of({"other"}), bytes).ok(), "it has two keys");
}

void FuzzEntry(const std::string& input) {
  const Digest key;  // All zeros, which mutations can spell.
  CheckDecoding(key, input);
  CheckDecoding(key, absl::StrCat(input, Digest::Of({input}).bytes()));

  const size_t part = input.size() / 5;
  const Entry entry = {.description = input.substr(0, part),
                       .target = input.substr(part, part / 2),
                       .kernel = input.substr(2 * part, part / 3),
                       .binary = input.substr(3 * part)};
  const absl::StatusOr<Entry> read = DecodeEntry(key, EncodeEntry(key, entry));
  Require(read.ok() && *read == entry, "it does not read back");
}

}  // namespace
}  // namespace sj

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  sj::FuzzEntry({data, data + size});
  return 0;
}
