#include <millrace/connectors/cloud/crypto.hpp>
#include <millrace/engine/base/error.hpp>
#include <millrace/engine/base/shared_library.hpp>

#include <boost/beast/core/detail/base64.hpp>
#include <isa-l/crc.h>
#include <openssl/hmac.h>
#include <openssl/pem.h>
#include <openssl/sha.h>

#include <array>
#include <memory>

namespace millrace::cloud {
namespace {

const SharedLibrary kLibcrypto("libcrypto.so.3", "signing requests");
#define MILLRACE_CRYPTO(name) kLibcrypto.find<decltype(&name)>(#name)

const unsigned char* bytes_of(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }
unsigned char* room_in(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

template <class T>
std::unique_ptr<T, void (*)(T*)> owned(T* object, void (*free)(T*)) {
  return {object, free};
}

/// Of polynomials modulo a CRC's own, in its bit order: the highest bit is the constant term.
uint32_t multiply(uint32_t a, uint32_t b, Checksum::Kind kind) {
  uint32_t product = 0;
  for (; a != 0; a <<= 1) {
    if (a >> 31 != 0) product ^= b;
    b = (b >> 1) ^ ((b & 1) * static_cast<uint32_t>(kind));
  }
  return product;
}

}  // namespace

std::string sha256(std::string_view bytes) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  if (MILLRACE_CRYPTO(SHA256)(bytes_of(bytes), bytes.size(), room_in(digest)) == nullptr)
    throw Error("libcrypto offers no SHA-256");
  return digest;
}

std::string hmac_sha256(std::string_view key, std::string_view bytes) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  if (MILLRACE_CRYPTO(HMAC)(MILLRACE_CRYPTO(EVP_sha256)(), key.data(), static_cast<int>(key.size()), bytes_of(bytes),
                            bytes.size(), room_in(digest), nullptr) == nullptr) {
    throw Error("libcrypto offers no HMAC");
  }
  return digest;
}

std::optional<std::string> sign_rs256(const Secret& pem, std::string_view bytes) {
  const auto text = owned(MILLRACE_CRYPTO(BIO_new_mem_buf)(pem.reveal().c_str(), -1), MILLRACE_CRYPTO(BIO_vfree));
  // Otherwise it would ask at the terminal.
  pem_password_cb* const no_passphrase = [](char*, int, int, void*) { return -1; };
  const auto key = owned(MILLRACE_CRYPTO(PEM_read_bio_PrivateKey)(text.get(), nullptr, no_passphrase, nullptr),
                         MILLRACE_CRYPTO(EVP_PKEY_free));
  if (!key) return std::nullopt;
  const auto context = owned(MILLRACE_CRYPTO(EVP_MD_CTX_new)(), MILLRACE_CRYPTO(EVP_MD_CTX_free));
  auto size = static_cast<size_t>(MILLRACE_CRYPTO(EVP_PKEY_get_size)(key.get()));
  std::string signature(size, '\0');
  const EVP_MD* const digest = MILLRACE_CRYPTO(EVP_sha256)();
  if (MILLRACE_CRYPTO(EVP_DigestSignInit)(context.get(), nullptr, digest, nullptr, key.get()) != 1 ||
      MILLRACE_CRYPTO(EVP_DigestSign)(context.get(), room_in(signature), &size, bytes_of(bytes), bytes.size()) != 1) {
    return std::nullopt;
  }
  signature.resize(size);
  return signature;
}

std::string to_hex(std::string_view bytes) {
  std::string text;
  for (const char byte : bytes) text += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return text;
}

std::string to_base64(std::string_view bytes) {
  namespace base64 = boost::beast::detail::base64;
  std::string text(base64::encoded_size(bytes.size()), '\0');
  base64::encode(text.data(), bytes.data(), bytes.size());
  return text;
}

Checksum::Checksum(Kind kind, std::string_view bytes) : kind_(kind), size_(bytes.size()) {
  if (kind == Kind::crc32) {
    value_ = crc32_gzip_refl(0, bytes_of(bytes), bytes.size());
    return;
  }
  constexpr size_t kMostAtOnce = size_t{1} << 30;
  while (!bytes.empty()) {
    const std::string_view part = bytes.substr(0, kMostAtOnce);
    value_ = ~crc32_iscsi(const_cast<unsigned char*>(bytes_of(part)), static_cast<int>(part.size()), ~value_);
    bytes.remove_prefix(part.size());
  }
}

void Checksum::append(const Checksum& next) {
  // Each byte that follows multiplies the value by x to the 8th.
  uint32_t power = uint32_t{1} << 23;
  for (uint64_t left = next.size_; left != 0; left >>= 1, power = multiply(power, power, next.kind_)) {
    if ((left & 1) != 0) value_ = multiply(value_, power, next.kind_);
  }
  kind_ = next.kind_;
  value_ ^= next.value_;
  size_ += next.size_;
}

std::string Checksum::text() const {
  std::array<char, 4> bytes{};
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<char>(value_ >> (24 - 8 * i));
  return to_base64({bytes.data(), bytes.size()});
}

}  // namespace millrace::cloud
