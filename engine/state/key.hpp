#pragma once

#include <millrace/engine/base/arena.hpp>
#include <millrace/engine/base/large_vector.hpp>

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace millrace {

static_assert(std::endian::native == std::endian::little, "keys are packed and hashed as little-endian words");

/// State lives in this many groups, whatever the number of threads: the unit of scheduling and of saving.
inline constexpr size_t kKeyGroups = 64;

/// The keys of one group differ in this many of the lowest bits of their hashes.
inline constexpr int kKeyGroupBits = 26;

inline size_t key_group_of(uint32_t hash) { return hash >> kKeyGroupBits; }

/// An encoded key in two words. Up to 15 bytes lie in them, padded with zeros, with the length in the last byte. A
/// longer key is a borrowed pointer and a length.
struct Key {
  static constexpr size_t kInline = 15;
  static constexpr uint64_t kLongMark = uint64_t{0xFF} << 56;

  uint64_t low;
  uint64_t high;

  static Key of_word(uint64_t word) { return {word, uint64_t{sizeof word} << 56}; }
  static Key of(std::string_view bytes) {
    if (bytes.size() > kInline) return {reinterpret_cast<uintptr_t>(bytes.data()), kLongMark | bytes.size()};
    // Overlapping loads cover every length with few branches, and read nothing past the end.
    const char* at = bytes.data();
    const size_t size = bytes.size();
    Key key{0, uint64_t{size} << 56};
    if (size >= 8) {
      key.low = load<uint64_t>(at);
      key.high |= (load<uint64_t>(at + size - 8) >> 8) >> (8 * (kInline - size));
    } else if (size >= 4) {
      key.low = load<uint32_t>(at) | (load<uint32_t>(at + size - 4) << (8 * (size - 4)));
    } else if (size > 0) {
      key.low = load<uint8_t>(at) | (load<uint8_t>(at + (size / 2)) << (8 * (size / 2))) |
                (load<uint8_t>(at + size - 1) << (8 * (size - 1)));
    }
    return key;
  }

  bool is_long() const { return high >= kLongMark; }
  /// A short key's bytes lie in this object.
  std::string_view bytes() const {
    if (is_long()) return {reinterpret_cast<const char*>(low), high & ~kLongMark};  // NOLINT(performance-no-int-to-ptr)
    return {reinterpret_cast<const char*>(this), high >> 56};
  }

  /// A fixed function of the bytes: saved state depends on it.
  uint32_t hash() const { return is_long() ? long_hash(bytes()) : short_hash(); }
  uint32_t short_hash() const { return finish(mix(low, high)); }
  static uint32_t long_hash(std::string_view bytes);

  bool same_words(const Key& other) const { return ((low ^ other.low) | (high ^ other.high)) == 0; }
  bool operator==(const Key& other) const {
    return high == other.high && (low == other.low || (is_long() && bytes() == other.bytes()));
  }

  template <class Word>
  static uint64_t load(const char* at) {
    Word word;
    std::memcpy(&word, at, sizeof word);
    return word;
  }
  static constexpr std::array<uint64_t, 3> kFactors{0xC3A5'F9C8'5C97'CB31, 0x9AE1'6AFB'2F90'404F,
                                                    0x9E37'79B9'7F4A'7C15};
  static uint64_t stir(uint64_t word, uint64_t factor) { return (word * factor) ^ ((word * factor) >> 32); }
  static uint64_t mix(uint64_t a, uint64_t b) { return stir(stir(b, kFactors[0]) ^ a, kFactors[1]); }
  static uint32_t finish(uint64_t mixed) { return static_cast<uint32_t>((mixed * kFactors[2]) >> 32); }
};

/// The keys of some rows, each with its hash.
struct KeySpan {
  const Key* keys = nullptr;
  const uint32_t* hashes = nullptr;
};

/// Keys in the making. Long ones are borrowed, unless copied with keep().
class KeyColumn {
 public:
  size_t size() const { return keys_.size(); }
  KeySpan span() const { return {keys_.data(), hashes_.data()}; }
  void clear();

  /// Adds and hashes key_of(0) to key_of(count - 1).
  template <class KeyOf>
  void add(size_t count, const KeyOf& key_of) {
    const auto [keys, hashes] = extend(count);
    for (size_t i = 0; i < count; ++i) {
      const Key key = key_of(i);
      keys[i] = key;
      hashes[i] = key.hash();
    }
  }
  /// Adds and hashes strings that are each followed by kPadding readable bytes.
  void add_padded(const std::string_view* strings, size_t count);
  /// A key for bytes that do not last.
  Key keep(std::string_view bytes) { return Key::of(bytes.size() > Key::kInline ? arena_.store(bytes) : bytes); }
  /// Copies the bytes of the long keys from `first` on.
  void keep_from(size_t first);

  /// For encoding a key on its way here.
  Encoder& scratch() { return scratch_; }

 private:
  std::pair<Key*, uint32_t*> extend(size_t count);

  LargeVector<Key> keys_;
  LargeVector<uint32_t> hashes_;
  StringArena arena_;
  Encoder scratch_;
};

}  // namespace millrace
