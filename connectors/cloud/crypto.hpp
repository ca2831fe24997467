#pragma once

#include <millrace/engine/options/secret.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// Digests and signatures are raw bytes. libcrypto is loaded when the first is asked for.

namespace millrace::cloud {

std::string sha256(std::string_view bytes);
std::string hmac_sha256(std::string_view key, std::string_view bytes);
/// RSASSA-PKCS1-v1_5 with SHA-256. Nothing unless `pem` is a private key without a passphrase.
std::optional<std::string> sign_rs256(const Secret& pem, std::string_view bytes);

std::string to_hex(std::string_view bytes);
std::string to_base64(std::string_view bytes);

/// What a store keeps of an object, to tell whether it has arrived whole.
class Checksum {
 public:
  /// Each is its polynomial.
  enum class Kind : uint32_t { crc32 = 0xedb88320, crc32c = 0x82f63b78 };

  /// Of no bytes, which is the same in both kinds.
  Checksum() = default;
  Checksum(Kind kind, std::string_view bytes);

  /// Becomes that of its own bytes followed by the other's, which is of the same kind.
  void append(const Checksum& next);
  /// How many bytes it covers.
  uint64_t size() const { return size_; }
  /// As the stores spell it: big-endian, in base64.
  std::string text() const;

 private:
  Kind kind_ = Kind::crc32;
  uint32_t value_ = 0;
  uint64_t size_ = 0;
};

}  // namespace millrace::cloud
