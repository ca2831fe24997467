#pragma once

#include <millrace/engine/sql/syntax/source.hpp>

#include <cstdint>

namespace millrace::sql::syntax {

struct Token {
  enum class Kind : uint8_t { end, word, quoted_name, string, bytes, number, parameter, symbol, malformed };

  Kind kind = Kind::end;
  Span span;
  /// A word in upper case; what stands between quotes; a parameter's name; for a malformed token, what is wrong.
  std::string text;

  /// Whether it is this keyword or symbol.
  bool is(std::string_view what) const { return (kind == Kind::word || kind == Kind::symbol) && text == what; }
};

/// Cuts any text into tokens, and never throws. The text must outlive it.
class Lexer {
 public:
  explicit Lexer(std::string_view text) : text_(text) {}

  /// After the last one, it gives Kind::end for ever.
  Token next();

 private:
  char peek(size_t ahead = 0) const { return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0'; }
  bool looking_at(std::string_view what) const { return text_.substr(at_).starts_with(what); }
  void skip_blanks();
  void skip_digits();
  void skip_word();
  Token::Kind scan(std::string& text);
  Token::Kind scan_quoted(Token::Kind kind, std::string& text);
  Token::Kind scan_number(std::string& text);

  std::string_view text_;
  size_t at_ = 0;
};

/// Of ASCII letters only.
std::string upper_case(std::string_view text);

}  // namespace millrace::sql::syntax
