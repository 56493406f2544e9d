// The bytes of one stored binary. docs/formats.md describes the format.

#ifndef SHAPEJIT_CACHE_ENTRY_H_
#define SHAPEJIT_CACHE_ENTRY_H_

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"
#include "base/digest.h"
#include "base/status.h"

namespace sj {

inline constexpr uint32_t kEntryVersion = 2;
inline constexpr int64_t kMaxEntryBytes = int64_t{64} << 20;

// The texts are for people, and play no part in look-up.
struct Entry {
  std::string description;  // What first needed it: "fmod(input f32[n], ...)".
  std::string target;       // As in "cpu:znver3".
  std::string kernel;       // The template and its constants.
  std::string binary;

  friend bool operator==(const Entry&, const Entry&) = default;
};

std::string EncodeEntry(const Digest& key, const Entry& entry);

// Succeeds only for exactly what EncodeEntry gave for `key`.
absl::StatusOr<Entry> DecodeEntry(const Digest& key, absl::string_view bytes);

}  // namespace sj

#endif  // SHAPEJIT_CACHE_ENTRY_H_
