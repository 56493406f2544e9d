#include "jit/workers/remote/signing.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <stdexcept>
#include <system_error>

namespace sj::remote {
namespace {

constexpr std::string_view kPrivateKeyMark = "shapejit-private-key:";
constexpr std::string_view kObjectMark = "shapejit signed\n";

const unsigned char* Bytes(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

// False unless the digits fill `bytes` exactly.
bool FromHex(std::string_view hex, std::span<unsigned char> bytes) {
  return hex.size() == 2 * bytes.size() &&
         sodium_hex2bin(bytes.data(), bytes.size(), hex.data(), hex.size(),
                        nullptr, nullptr, nullptr) == 0;
}

std::string SignedMessage(std::string_view name, std::string_view binary) {
  return std::string(kObjectMark).append(name).append("\n").append(binary);
}

}  // namespace

PublicKey ParsePublicKey(std::string_view hex) {
  PublicKey key{};
  if (!FromHex(hex, key)) throw std::runtime_error("a public key is damaged");
  return key;
}

std::string ToHex(std::span<const unsigned char> bytes) {
  std::string hex(2 * bytes.size(), '\0');
  sodium_bin2hex(hex.data(), hex.size() + 1, bytes.data(), bytes.size());
  return hex;
}

SigningKey::SigningKey(const Seed& seed) {
  crypto_sign_seed_keypair(public_.data(), secret_.data(), seed.data());
}

SigningKey SigningKey::Generate(const std::string& file) {
  Seed seed{};
  randombytes_buf(seed.data(), seed.size());
  const std::string line = std::string(kPrivateKeyMark) + ToHex(seed) + "\n";
  const int out =
      open(file.c_str(), O_WRONLY | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
  if (out >= 0 && write(out, line.data(), line.size()) == std::ssize(line) &&
      fsync(out) == 0 && close(out) == 0) {
    return SigningKey(seed);
  }
  const int cause = errno;
  if (out >= 0) unlink(file.c_str());
  throw std::system_error(cause, std::generic_category(),
                          "cannot write a new key to " + file);
}

SigningKey SigningKey::Read(const std::string& file) {
  std::array<char, 256> start{};
  const std::string_view text(
      start.data(),
      std::ifstream(file).read(start.data(), start.size()).gcount());
  // An editor or a store of secrets may have put something around the key.
  const size_t mark = text.find(kPrivateKeyMark);
  Seed seed{};
  if (mark == std::string_view::npos ||
      !FromHex(text.substr(mark + kPrivateKeyMark.size(), 2 * seed.size()),
               seed)) {
    throw std::runtime_error(
        "the file that SHAPEJIT_REMOTE_SIGNING_KEY names is not one that "
        "`shapejit cache keygen` wrote");
  }
  return SigningKey(seed);
}

std::string SigningKey::Sign(std::string_view name,
                             std::string_view binary) const {
  const std::string message = SignedMessage(name, binary);
  std::string signature(crypto_sign_BYTES, '\0');
  crypto_sign_detached(reinterpret_cast<unsigned char*>(signature.data()),
                       nullptr, Bytes(message), message.size(), secret_.data());
  return std::string(kObjectMark).append(signature).append(binary);
}

std::string Verify(std::string_view name, std::string_view object,
                   std::span<const PublicKey> trusted) {
  constexpr size_t kHeadBytes = kObjectMark.size() + crypto_sign_BYTES;
  if (!object.starts_with(kObjectMark) || object.size() <= kHeadBytes) {
    throw std::runtime_error("the server sent something that is not an entry");
  }
  const std::string_view binary = object.substr(kHeadBytes);
  const std::string message = SignedMessage(name, binary);
  const auto has_signed = [&](const PublicKey& key) {
    return crypto_sign_verify_detached(Bytes(object) + kObjectMark.size(),
                                       Bytes(message), message.size(),
                                       key.data()) == 0;
  };
  if (std::ranges::none_of(trusted, has_signed)) {
    throw std::runtime_error(
        "an entry is damaged, or no key of SHAPEJIT_REMOTE_TRUSTED_KEYS signed "
        "it for this kernel");
  }
  return std::string(binary);
}

std::string Sha256InHex(std::string_view bytes) {
  std::array<unsigned char, crypto_hash_sha256_BYTES> hash{};
  crypto_hash_sha256(hash.data(), Bytes(bytes), bytes.size());
  return ToHex(hash);
}

}  // namespace sj::remote
