#pragma once

#include <millrace/engine/base/error.hpp>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string_view>

namespace millrace {

/// Bytes that may be read, though not used, past the end of an Encoder's contents and of every string in a batch.
inline constexpr size_t kPadding = 64;

/// Maps 0, -1, 1, -2, ... to 0, 1, 2, 3, ..., so that integers near zero take few bytes.
constexpr uint64_t to_zigzag(int64_t value) {
  return (static_cast<uint64_t>(value) << 1) ^ static_cast<uint64_t>(value >> 63);
}
constexpr int64_t from_zigzag(uint64_t zigzag) { return static_cast<int64_t>((zigzag >> 1) ^ -(zigzag & 1)); }

/// Bytes that are not what a coder wrote.
class DecodeError : public Error {
 public:
  using Error::Error;
};

/// A growing byte buffer that coders append to. It keeps its memory when cleared.
class Encoder {
 public:
  void byte(uint8_t value) { *extend(1) = static_cast<char>(value); }
  void raw(std::string_view bytes) {
    if (!bytes.empty()) std::memcpy(extend(bytes.size()), bytes.data(), bytes.size());
  }
  /// Seven bits a byte, low group first.
  void varint(uint64_t value) {
    char* at = extend(10);
    for (; value >= 0x80; value >>= 7) *at++ = static_cast<char>(value | 0x80);
    *at++ = static_cast<char>(value);
    size_ = static_cast<size_t>(at - data_.get());
  }
  /// A varint length, then the bytes.
  void sized(std::string_view bytes) {
    varint(bytes.size());
    raw(bytes);
  }
  void big_endian32(uint32_t value) { put(__builtin_bswap32(value)); }
  void big_endian64(uint64_t value) { put(__builtin_bswap64(value)); }

  /// Appends `count` bytes for the caller to fill.
  char* extend(size_t count) {
    if (capacity_ - size_ < count) [[unlikely]]
      grow(count);
    size_ += count;
    return data_.get() + (size_ - count);
  }
  void truncate(size_t size) { size_ = size; }
  void clear() { size_ = 0; }
  size_t size() const { return size_; }
  std::string_view view() const { return {data_.get(), size_}; }

  Encoder() = default;
  Encoder(Encoder&& other) noexcept { swap(other); }
  Encoder& operator=(Encoder&& other) noexcept {
    swap(other);
    return *this;
  }

 private:
  template <class Word>
  void put(Word word) {
    std::memcpy(extend(sizeof word), &word, sizeof word);
  }
  void grow(size_t count);
  void swap(Encoder& other) noexcept {
    data_.swap(other.data_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
  }

  std::unique_ptr<char[]> data_;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

/// Reads what an Encoder wrote, from bytes that it borrows. Throws DecodeError rather than read past their end.
class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : rest_(bytes) {}

  uint8_t byte() { return static_cast<uint8_t>(raw(1)[0]); }
  std::string_view raw(size_t count) {
    if (count > rest_.size()) [[unlikely]]
      fail("the bytes end inside a value");
    const std::string_view bytes(rest_.data(), count);
    rest_.remove_prefix(count);
    return bytes;
  }
  uint64_t varint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const uint8_t next = byte();
      value |= uint64_t{next & 0x7FU} << shift;
      if (next < 0x80) return value;
    }
    fail("a varint is longer than 10 bytes");
  }
  std::string_view sized() { return raw(varint()); }
  uint32_t big_endian32() { return __builtin_bswap32(get<uint32_t>()); }
  uint64_t big_endian64() { return __builtin_bswap64(get<uint64_t>()); }

  size_t remaining() const { return rest_.size(); }
  [[noreturn]] static void fail(const char* cause);

 private:
  template <class Word>
  Word get() {
    Word word;
    std::memcpy(&word, raw(sizeof word).data(), sizeof word);
    return word;
  }

  std::string_view rest_;
};

}  // namespace millrace
