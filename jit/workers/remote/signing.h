// Keys, and the signed form of a binary. docs/formats.md describes both.

#ifndef SHAPEJIT_JIT_WORKERS_REMOTE_SIGNING_H_
#define SHAPEJIT_JIT_WORKERS_REMOTE_SIGNING_H_

#include <sodium.h>

#include <array>
#include <span>
#include <string>
#include <string_view>

namespace sj::remote {

using PublicKey = std::array<unsigned char, crypto_sign_PUBLICKEYBYTES>;

// Here and below, a failure throws std::runtime_error, which quotes no key.
PublicKey ParsePublicKey(std::string_view hex);
std::string ToHex(std::span<const unsigned char> bytes);

class SigningKey {
 public:
  // Writes a new key to a new file that only its owner can read.
  static SigningKey Generate(const std::string& file);
  static SigningKey Read(const std::string& file);

  const PublicKey& public_key() const { return public_; }

  // The object that is stored under `name`.
  std::string Sign(std::string_view name, std::string_view binary) const;

 private:
  using Seed = std::array<unsigned char, crypto_sign_SEEDBYTES>;

  explicit SigningKey(const Seed& seed);

  PublicKey public_{};
  std::array<unsigned char, crypto_sign_SECRETKEYBYTES> secret_{};
};

// The binary in `object`, if one of `trusted` signed it for this very name.
std::string Verify(std::string_view name, std::string_view object,
                   std::span<const PublicKey> trusted);

std::string Sha256InHex(std::string_view bytes);

}  // namespace sj::remote

#endif  // SHAPEJIT_JIT_WORKERS_REMOTE_SIGNING_H_
