#include <millrace/engine/sql/functions/characters.hpp>
#include <millrace/engine/text/utf8.hpp>

#include <utf8proc.h>

#include <algorithm>

namespace millrace::sql {

namespace {

/// False if the text is not ASCII. It may write up to 7 bytes past the text, which an arena's padding allows.
bool change_ascii_case(std::string_view text, LetterCase wanted, char* to) {
  const uint64_t first = wanted == LetterCase::lower ? uint8_t{'A'} : uint8_t{'a'};
  uint64_t seen = 0;
  for (size_t at = 0; at < text.size(); at += sizeof seen) {
    uint64_t bytes = load_word(text, at);
    seen |= bytes;
    const uint64_t from_first = bytes + ((0x80 - first) * word::kOnes);
    const uint64_t past_last = bytes + ((0x80 - first - 26) * word::kOnes);
    bytes ^= (from_first & ~past_last & word::kHighBits) >> 2;
    std::memcpy(to + at, &bytes, sizeof bytes);
  }
  return (seen & word::kHighBits) == 0;
}

bool is_in_word(utf8proc_int32_t code) {
  const utf8proc_category_t category = utf8proc_category(code);
  return category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NO;
}

size_t change_unicode_case(std::string_view text, LetterCase wanted, char* to) {
  size_t size = 0;
  bool follows_word = false;
  for (size_t at = 0; at < text.size();) {
    const auto byte = static_cast<uint8_t>(text[at]);
    if (byte < 0x80 && wanted != LetterCase::title) {
      const auto letter = static_cast<uint8_t>(byte - (wanted == LetterCase::upper ? 'a' : 'A'));
      to[size++] = static_cast<char>(text[at++] ^ (letter < 26 ? 0x20 : 0));
      continue;
    }
    const utf8::Sequence sequence =
        byte < 0x80 ? utf8::Sequence{byte, 1, true} : utf8::decode_multibyte(text.data() + at, text.size() - at);
    if (!sequence.valid) {
      to[size++] = text[at++];
      continue;
    }
    const auto code = static_cast<utf8proc_int32_t>(sequence.code);
    const bool raises = wanted == LetterCase::upper || (wanted == LetterCase::title && !follows_word);
    follows_word = wanted == LetterCase::title && is_in_word(code);
    size += static_cast<size_t>(utf8proc_encode_char(raises ? utf8proc_toupper(code) : utf8proc_tolower(code),
                                                     reinterpret_cast<utf8proc_uint8_t*>(to + size)));
    at += sequence.length;
  }
  return size;
}

}  // namespace

size_t count_characters(std::string_view text) {
  if (is_ascii(text)) return text.size();
  return 1 +
         static_cast<size_t>(std::count_if(text.begin() + 1, text.end(), [](char c) { return !is_continuation(c); }));
}

size_t offset_of_character(std::string_view text, int64_t count) {
  if (static_cast<uint64_t>(count) >= text.size()) return text.size();
  if (is_ascii(text.substr(0, static_cast<size_t>(count) + 1))) return static_cast<size_t>(count);
  size_t at = 0;
  for (; count > 0 && at < text.size(); --count) at = next_character(text, at);
  return at;
}

std::string_view change_case(std::string_view text, LetterCase wanted, StringArena& arena) {
  if (wanted != LetterCase::title) {
    char* const to = arena.allocate(text.size());
    if (change_ascii_case(text, wanted, to)) return {to, text.size()};
    arena.give_back(text.size());
  }
  // No letter's other case is more than twice as long.
  char* const to = arena.allocate(2 * text.size());
  const size_t size = change_unicode_case(text, wanted, to);
  arena.give_back((2 * text.size()) - size);
  return {to, size};
}

size_t find_text(std::string_view text, std::string_view needle, size_t from) {
  // find() starts sooner, and memmem() never goes over the text twice.
  constexpr size_t kShortNeedle = 32;
  if (needle.size() <= kShortNeedle || from >= text.size()) return text.find(needle, from);
  const void* const found = memmem(text.data() + from, text.size() - from, needle.data(), needle.size());
  return found == nullptr ? kNowhere : static_cast<size_t>(static_cast<const char*>(found) - text.data());
}

}  // namespace millrace::sql
