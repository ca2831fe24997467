#include <millrace/engine/text/char_class.hpp>
#include <millrace/engine/text/utf8.hpp>

#include <string>
#include <utility>

namespace millrace::detail {

bool CharClass::describes(const Pattern& pattern) {
  // Rare spellings are left out: they only miss the faster path.
  static const Pattern kOneCharacter(R"((?x)
    (?: [^\\^$.|?*+()\[]                                                   # a literal
      | \\ (?: [^a-zA-Z0-9] | [dDsSwWhHvVtnrf] | x [0-9a-fA-F]{2}          # an escape
             | [pP] [A-Z] | [pPx] \{ [^}]+ \} )
      | \[ \^?+ \]?+ (?: \[: \^? [a-z]+ :\] | \\ [^QEc] | [^\\\[\]] )*+ \]  # a bracketed class
    ) \+? )");
  return static_cast<bool>(kOneCharacter.match(pattern.source()));
}

CharClass::CharClass(Pattern pattern) : pattern_(std::move(pattern)) {
  const Page& first = learn(0);
  ascii_ = {first[0], first[1]};
  for (char32_t code = 0; code < 0x80; ++code) ascii_members_[code] = contains(code);
}

const CharClass::Page& CharClass::learn(std::size_t number) const {
  const std::lock_guard lock(learning_);
  if (storage_[number]) return *storage_[number];

  // Surrogates are the end of their page, so the characters of `text` are consecutive.
  const auto first = static_cast<char32_t>(number * kPageSize);
  std::string text;
  for (char32_t code = first; code < first + kPageSize && utf8::is_scalar_value(code); ++code) utf8::append(code, text);

  auto page = std::make_unique<Page>();
  char32_t code = first;
  std::size_t at = 0;
  for (const Match& match : pattern_.find_all(text)) {
    for (; at < match.stop(); at += utf8::length_of(code++)) {
      if (at >= match.start()) (*page)[(code - first) / 64] |= std::uint64_t{1} << (code % 64);
    }
  }
  narrow_filters(first, *page);
  storage_[number] = std::move(page);
  pages_[number].store(storage_[number].get(), std::memory_order_release);
  return *storage_[number];
}

void CharClass::narrow_filters(char32_t first, const Page& page) const {
  constexpr std::uint64_t kAll = ~std::uint64_t{0};
  for (char32_t word = 0; word < page.size(); ++word) {
    const char32_t code = first + 64 * word;
    const unsigned length = utf8::length_of(code);
    // Four-byte sequences are rare enough to be looked up one by one.
    if (length == 1 || length == 4 || !utf8::is_scalar_value(code)) continue;
    const unsigned lead = length == 2 ? word : 32 + code / kPageSize;
    const std::uint64_t cleared = length == 2 ? ~page[word] : std::uint64_t{page[word] == 0} << word;
    if ((cleared_followers_[lead] |= cleared) == kAll) suspect_leads_ &= ~(std::uint64_t{1} << lead);
  }
}

}  // namespace millrace::detail
