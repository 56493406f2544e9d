// The bytes of one stored binary. docs/cache.md describes the format.

#ifndef SHAPEJIT_CACHE_ENTRY_H_
#define SHAPEJIT_CACHE_ENTRY_H_

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"
#include "base/digest.h"
#include "base/status.h"

namespace sj {

inline constexpr uint32_t kEntryVersion = 1;
inline constexpr size_t kMaxEntryBytes = size_t{64} << 20;

struct Entry {
  std::string description;  // For people; it plays no part in look-up.
  std::string binary;
};

std::string EncodeEntry(const Digest& key, const Entry& entry);

// Succeeds only for exactly what EncodeEntry gave for `key`.
absl::StatusOr<Entry> DecodeEntry(const Digest& key, absl::string_view bytes);

}  // namespace sj

#endif  // SHAPEJIT_CACHE_ENTRY_H_
