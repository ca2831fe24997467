#pragma once

#include <millrace/engine/base/arena.hpp>
#include <millrace/engine/schema/byte_search.hpp>

#include <bit>

// Work on the text of cells, which is padded. A character is a code point of UTF-8. In text that is not valid, it is
// any byte with the continuation bytes that follow it.

namespace millrace::sql {

inline constexpr size_t kNowhere = std::string_view::npos;

inline bool is_continuation(char byte) { return (byte & 0xC0) == 0x80; }

/// Eight bytes from `at`, with zeros for those past the end.
inline uint64_t load_word(std::string_view text, size_t at) {
  uint64_t bytes = 0;
  std::memcpy(&bytes, text.data() + at, sizeof bytes);
  const size_t left = text.size() - at;
  return left >= sizeof bytes ? bytes : bytes & ((uint64_t{1} << (8 * left)) - 1);
}

inline bool is_ascii(std::string_view text) {
  return !word::any(text, [](uint64_t bytes) { return bytes & word::kHighBits; });
}

/// The offset of the character after the one at `at`.
inline size_t next_character(std::string_view text, size_t at) {
  for (++at; at < text.size() && is_continuation(text[at]);) ++at;
  return at;
}
/// The offset of the character that ends at `end`, which is not 0.
inline size_t previous_character(std::string_view text, size_t end) {
  for (--end; end > 0 && is_continuation(text[end]);) --end;
  return end;
}

size_t count_characters(std::string_view text);
/// The bytes of the first `count` characters, or of all if there are fewer. `count` is not negative.
size_t offset_of_character(std::string_view text, int64_t count);

enum class LetterCase : uint8_t { lower, upper, title };
/// Maps one character to one, by Unicode's rules for no language in particular.
std::string_view change_case(std::string_view text, LetterCase wanted, StringArena& arena);

/// The offset of the first `needle` at or after `from`, or kNowhere. It takes linear time.
size_t find_text(std::string_view text, std::string_view needle, size_t from = 0);

/// The places of a needle that is not empty, from left to right, without overlaps.
class Occurrences {
 public:
  Occurrences(std::string_view text, std::string_view needle) : text_(text), needle_(needle) {}

  /// kNowhere after the last.
  size_t next() {
    if (needle_.size() == 1) return next_byte();
    const size_t at = find_text(text_, needle_, searched_);
    if (at != kNowhere) searched_ = at + needle_.size();
    return at;
  }

 private:
  size_t next_byte() {
    constexpr uint64_t kLowBits = ~word::kHighBits;
    for (; found_ == 0; searched_ += sizeof found_) {
      if (searched_ >= text_.size()) return kNowhere;
      uint64_t bytes = 0;
      std::memcpy(&bytes, text_.data() + searched_, sizeof bytes);
      bytes ^= static_cast<uint8_t>(needle_[0]) * word::kOnes;
      found_ = ~(((bytes & kLowBits) + kLowBits) | bytes | kLowBits);
    }
    const size_t at = searched_ - sizeof found_ + (static_cast<size_t>(std::countr_zero(found_)) / 8);
    found_ &= found_ - 1;
    return at < text_.size() ? at : kNowhere;
  }

  std::string_view text_;
  std::string_view needle_;
  size_t searched_ = 0;
  /// The high bit of each match in the word before `searched_` that next() has yet to give.
  uint64_t found_ = 0;
};

}  // namespace millrace::sql
