#include <millrace/connectors/formats/log_text.hpp>
#include <millrace/connectors/formats/utf8.hpp>

#include <utf8proc.h>

#include <array>
#include <charconv>

namespace millrace::logs {
namespace {

/// Removes `prefix` and that many hex digits from the front of `text`, if they are there.
std::optional<uint32_t> take_hex(std::string_view& text, std::string_view prefix, size_t digits) {
  if (!text.starts_with(prefix) || text.size() < prefix.size() + digits) return std::nullopt;
  const char* const end = text.data() + prefix.size() + digits;
  uint32_t value = 0;
  if (std::from_chars(end - digits, end, value, 16).ptr != end) return std::nullopt;
  text.remove_prefix(prefix.size() + digits);
  return value;
}

void append_code_point(uint32_t code, std::string& out) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  out.append(bytes.begin(), bytes.begin() + utf8proc_encode_char(static_cast<int32_t>(code), bytes.data()));
}

/// `text` starts with a backslash.
void take_escape(std::string_view& text, std::string& out) {
  constexpr std::string_view kLetters = "/abfnrtv";
  constexpr std::string_view kMeanings = "/\a\b\f\n\r\t\v";
  if (text.size() > 1 && (text[1] == '"' || text[1] == '\\')) {
    out += text[1];
    text.remove_prefix(2);
  } else if (const auto byte = take_hex(text, "\\x", 2)) {
    out += static_cast<char>(*byte);
  } else if (const auto code = take_hex(text, "\\u", 4)) {
    std::string_view rest = text;
    const uint32_t low = take_hex(rest, "\\u", 4).value_or(0);
    const bool is_pair = *code >> 10 == 0xD800 >> 10 && low >> 10 == 0xDC00 >> 10;
    if (is_pair) text = rest;
    append_code_point(is_pair ? 0x10000 + ((*code & 0x3FF) << 10) + (low & 0x3FF) : *code, out);
  } else {
    const size_t letter = text.size() > 1 ? kLetters.find(text[1]) : kNone;
    out += letter == kNone ? '\\' : kMeanings[letter];
    text.remove_prefix(letter == kNone ? 1 : 2);
  }
}

}  // namespace

std::string_view unescape(std::string_view text, std::string& scratch) {
  size_t at = text.find('\\');
  if (at == kNone) return text;
  scratch.clear();
  std::string_view rest = text;
  for (; at != kNone; at = rest.find('\\')) {
    scratch += rest.substr(0, at);
    rest.remove_prefix(at);
    take_escape(rest, scratch);
  }
  scratch += rest;
  return detail::is_utf8(scratch) ? scratch : text;
}

}  // namespace millrace::logs
