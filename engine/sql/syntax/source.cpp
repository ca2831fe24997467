#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/sql/session.hpp>
#include <millrace/engine/sql/syntax/lexer.hpp>
#include <millrace/engine/sql/syntax/source.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace millrace::sql::syntax {

namespace {

/// Stands for each byte of a secret. UTF-8 never has it.
constexpr char kHidden = '\xFF';
constexpr size_t kNone = std::string::npos;

void hide(std::string& text, Span span) {
  for (size_t i = span.begin; i < span.end; ++i) {
    if (text[i] != '\n') text[i] = kHidden;
  }
}

/// In `user:password@host` and `?password=...`, between `span`'s ends.
void hide_passwords(std::string& text, Span span) {
  const std::string piece = upper_case(std::string_view(text).substr(span.begin, span.end - span.begin));
  const size_t scheme = piece.find("://");
  const size_t colon = piece.find(':', scheme == kNone ? 0 : scheme + 1);
  const size_t host = piece.rfind('@');
  if (host != kNone && colon < host) hide(text, {span.begin + colon + 1, span.begin + host});
  for (const std::string_view key : {"PASSWORD=", "SECRET=", "TOKEN="}) {
    if (const size_t at = piece.find(key); at != kNone) hide(text, {span.begin + at + key.size(), span.end});
  }
}

/// Also in comments, and where quotes are missing.
void hide_passwords_of_addresses(std::string& text) {
  for (size_t at = text.find("://"); at != kNone;) {
    const size_t end = std::min(text.find_first_of(" \n", at), text.size());
    hide_passwords(text, {at, end});
    at = text.find("://", end);
  }
}

/// The text may be malformed in any way, so all from where a table's properties seem to start is hidden, up to the end
/// of the statement.
std::string without_secrets(std::string_view text) {
  constexpr std::string_view kKeyword = "TBLPROPERTIES";
  std::string shown(text);
  hide_passwords_of_addresses(shown);
  const std::string upper = upper_case(text);
  size_t keyword = upper.find(kKeyword);
  Lexer lexer(text);
  bool defines_table = false;
  int depth = 0;
  size_t properties = kNone;
  for (Token token = lexer.next();; token = lexer.next()) {
    for (; keyword < token.span.end; keyword = upper.find(kKeyword, keyword + 1)) {
      properties = std::min(properties, keyword + kKeyword.size() + 1);
    }
    if (token.kind == Token::Kind::end || token.is(";")) {
      hide(shown, {properties, token.span.begin});
      if (token.kind == Token::Kind::end) return shown;
      defines_table = false;
      depth = 0;
      properties = kNone;
      continue;
    }
    depth += static_cast<int>(token.is("(")) - static_cast<int>(token.is(")"));
    defines_table = (defines_table || token.is("CREATE")) && !token.is("VIEW");
    const size_t content = text.find_first_not_of("'\" \t\r\n", token.span.begin);
    if (defines_table && content < token.span.end && text[content] == '{')
      properties = std::min(properties, token.span.begin);
    if (defines_table && depth == 0 && token.is("WITH")) properties = std::min(properties, token.span.end + 1);
    if (token.kind != Token::Kind::word) hide_passwords(shown, token.span);
  }
}

bool starts_character(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) != 0x80; }
size_t count_characters(std::string_view text) { return std::count_if(text.begin(), text.end(), starts_character); }

/// Moves `at` back to the start of a character.
size_t align(std::string_view text, size_t at) {
  while (at > 0 && at < text.size() && !starts_character(text[at])) --at;
  return std::min(at, text.size());
}

std::string display(std::string_view text) {
  std::string out;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] != kHidden) {
      out += text[i] == '\t' ? ' ' : text[i];
    } else if (i == 0 || text[i - 1] != kHidden) {
      out += "***";
    }
  }
  return printable(out);
}

/// A connector's message may repeat a location.
std::string without_passwords(std::string cause) {
  hide_passwords_of_addresses(cause);
  return display(cause);
}

}  // namespace

bool may_hold_secrets(std::string_view text) { return without_secrets(text) != text; }

std::string without_credentials(std::string_view literal) {
  constexpr std::array<std::string_view, 6> kSigns{"PASS", "SECRET", "TOKEN", "KEY.PEM", "JAAS", "OAUTHBEARER.CONFIG"};
  std::string text(literal);
  bool is_secret = false;
  for (size_t begin = literal.find('"'), end = 0; begin != kNone; begin = literal.find('"', end + 1)) {
    for (end = begin + 1; end < literal.size() && literal[end] != '"';) end += literal[end] == '\\' ? 2 : 1;
    if (end >= literal.size()) break;
    const size_t next = literal.find_first_not_of(" \t\r\n", end + 1);
    const bool is_name = next != kNone && literal[next] == ':';
    if (is_secret && !is_name) hide(text, {begin + 1, end});
    const std::string name = is_name ? upper_case(literal.substr(begin, end - begin)) : "";
    is_secret = std::ranges::any_of(kSigns, [&](std::string_view sign) { return name.find(sign) != kNone; });
  }
  hide_passwords_of_addresses(text);
  std::erase(text, kHidden);
  return text;
}

Source::Source(std::string text, std::string origin) : text_(std::move(text)), origin_(std::move(origin)) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  size_t start = 0;
  while (std::string_view(text_).substr(start).starts_with(kByteOrderMark)) start += kByteOrderMark.size();
  text_.erase(0, start);
}

std::string Source::quote(Span span) const {
  constexpr size_t kLongest = 60;
  const std::string shown = without_secrets(text_).substr(span.begin, span.end - span.begin);
  return display(shown.substr(0, align(shown, kLongest))) + (shown.size() > kLongest ? "..." : "");
}

void Source::fail(size_t at, std::string_view cause) const {
  constexpr size_t kReach = 100;
  const std::string shown = without_secrets(text_);
  const std::string_view before = text().substr(0, at);
  const size_t begin = before.rfind('\n') + 1;
  const size_t end = std::min(shown.find_first_of("\r\n", at), shown.size());
  const size_t from = at - begin > kReach ? align(shown, at - kReach) : begin;
  const size_t to = end - at > kReach ? std::max(at, align(shown, at + kReach)) : end;
  const std::string_view lead = from > begin ? "..." : "";
  const size_t indent = lead.size() + count_characters(display(shown.substr(from, at - from)));
  throw SqlError(fmt::format("{}:{}:{}: {}\n{}{}{}\n{}^", origin_, std::count(before.begin(), before.end(), '\n') + 1,
                             count_characters(before.substr(begin)) + 1, without_passwords(std::string(cause)), lead,
                             display(shown.substr(from, to - from)), to < end ? "..." : "", std::string(indent, ' ')));
}

}  // namespace millrace::sql::syntax
