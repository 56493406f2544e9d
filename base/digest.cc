#include "base/digest.h"

#include <cstdint>

#include "absl/strings/escaping.h"
#include "llvm-c/blake3.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/xxhash.h"

namespace sj {

Digest Digest::Of(absl::Span<const absl::string_view> fields) {
  llvm_blake3_hasher hasher;
  llvm_blake3_hasher_init(&hasher);
  for (const absl::string_view field : fields) {
    const uint64_t length = field.size();
    llvm_blake3_hasher_update(&hasher, &length, sizeof(length));
    llvm_blake3_hasher_update(&hasher, field.data(), field.size());
  }
  Digest digest;
  llvm_blake3_hasher_finalize(
      &hasher, reinterpret_cast<uint8_t*>(digest.bytes_.data()), kSize);
  return digest;
}

std::string Digest::ToHex() const { return absl::BytesToHexString(bytes()); }

uint64_t QuickHash(absl::string_view bytes) {
  return llvm::xxh3_64bits(llvm::ArrayRef(
      reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()));
}

}  // namespace sj
