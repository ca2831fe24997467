#include <millrace/engine/sql/syntax/lexer.hpp>

#include <algorithm>

namespace millrace::sql::syntax {

namespace {

using Kind = Token::Kind;

constexpr std::string_view kNoBreakSpace = "\u00A0";

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || static_cast<unsigned char>(c) >= 0x80;
}

Kind malformed(std::string& text, std::string_view cause) {
  text = cause;
  return Kind::malformed;
}

}  // namespace

std::string upper_case(std::string_view text) {
  std::string upper(text);
  for (char& c : upper) {
    if (c >= 'a' && c <= 'z') c = static_cast<char>(c - 'a' + 'A');
  }
  return upper;
}

Token Lexer::next() {
  skip_blanks();
  Token token;
  token.span.begin = at_;
  if (at_ < text_.size()) token.kind = scan(token.text);
  token.span.end = at_;
  return token;
}

/// Stops at a comment that never ends.
void Lexer::skip_blanks() {
  for (;;) {
    if (peek() == ' ' || (peek() >= '\t' && peek() <= '\r')) {
      ++at_;
    } else if (looking_at(kNoBreakSpace)) {
      at_ += kNoBreakSpace.size();
    } else if (looking_at("--")) {
      at_ = std::min(text_.find_first_of("\r\n", at_), text_.size());
    } else if (looking_at("/*")) {
      const size_t close = text_.find("*/", at_ + 2);
      if (close == std::string_view::npos) return;
      at_ = close + 2;
    } else {
      return;
    }
  }
}

void Lexer::skip_digits() {
  while (is_digit(peek()) || (peek() == '_' && is_digit(peek(1)))) ++at_;
}

void Lexer::skip_word() {
  while ((is_letter(peek()) || is_digit(peek()) || peek() == '$') && !looking_at(kNoBreakSpace)) ++at_;
}

Kind Lexer::scan(std::string& text) {
  const size_t begin = at_;
  const char first = peek();
  if (first == '\'') return scan_quoted(Kind::string, text);
  if (first == '"' || first == '`') return scan_quoted(Kind::quoted_name, text);
  if ((first == 'x' || first == 'X') && peek(1) == '\'') {
    ++at_;
    return scan_quoted(Kind::bytes, text);
  }
  if (is_digit(first) || (first == '.' && is_digit(peek(1)))) return scan_number(text);
  if (is_letter(first)) {
    skip_word();
    text = upper_case(text_.substr(begin, at_ - begin));
    return Kind::word;
  }
  if ((first == ':' || first == '@') && is_letter(peek(1))) {
    ++at_;
    skip_word();
    text = text_.substr(begin + 1, at_ - begin - 1);
    return Kind::parameter;
  }
  if (looking_at("/*")) {
    at_ = text_.size();
    return malformed(text, "this comment has no closing */");
  }
  constexpr std::string_view kPairs[] = {"<=", ">=", "<>", "!=", "==", "||", "::", "=>"};
  at_ += std::any_of(std::begin(kPairs), std::end(kPairs), [&](auto pair) { return looking_at(pair); }) ? 2 : 1;
  text = text_.substr(begin, at_ - begin);
  return Kind::symbol;
}

Kind Lexer::scan_quoted(Kind kind, std::string& text) {
  const char quote = text_[at_++];
  for (;;) {
    const size_t close = text_.find(quote, at_);
    if (close == std::string_view::npos) {
      at_ = text_.size();
      return malformed(text, "this quote is never closed; inside quotes, write a quote twice");
    }
    text += text_.substr(at_, close - at_);
    at_ = close + 1;
    if (peek() != quote) return kind;
    text += text_[at_++];
  }
}

Kind Lexer::scan_number(std::string& text) {
  const size_t begin = at_;
  skip_digits();
  if (peek() == '.') {
    ++at_;
    skip_digits();
  }
  if (peek() == 'e' || peek() == 'E') {
    const size_t digits = peek(1) == '+' || peek(1) == '-' ? 2 : 1;
    if (is_digit(peek(digits))) {
      at_ += digits;
      skip_digits();
    }
  }
  const size_t end = at_;
  skip_word();
  if (at_ != end) return malformed(text, "this is not a number; a name that starts with a digit needs double quotes");
  text = upper_case(text_.substr(begin, end - begin));
  std::erase(text, '_');
  return Kind::number;
}

}  // namespace millrace::sql::syntax
