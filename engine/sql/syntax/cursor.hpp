#pragma once

#include <millrace/engine/sql/syntax/lexer.hpp>
#include <millrace/engine/sql/syntax/tree.hpp>

#include <algorithm>
#include <initializer_list>

namespace millrace::sql::syntax {

using Words = std::initializer_list<std::string_view>;

/// A place among the tokens of a source. A *phrase* is keywords or symbols with a space between them.
class Cursor {
 public:
  /// Throws SqlError for a malformed token.
  explicit Cursor(const Source& source);

  /// One more level of the parser's recursion, which it keeps within a limit.
  class Level {
   public:
    explicit Level(Cursor& cursor);
    Level(const Level&) = delete;
    Level& operator=(const Level&) = delete;
    ~Level() { --cursor_.depth_; }

   private:
    Cursor& cursor_;
  };

  const Token& peek(size_t ahead = 0) const { return tokens_[std::min(next_ + ahead, tokens_.size() - 1)]; }
  /// Where the next token starts, and where the one before it ends.
  size_t here() const { return peek().span.begin; }
  size_t end_of_last() const { return next_ == 0 ? 0 : tokens_[next_ - 1].span.end; }
  bool sees(Token::Kind kind) const { return peek().kind == kind; }
  bool sees(std::string_view phrase) const { return match(phrase) != 0; }
  bool sees_any(Words words, size_t ahead = 0) const;
  bool sees_name(size_t ahead = 0) const;
  /// A name that may stand without AS, since no clause starts with it.
  bool sees_alias() const;
  /// Whether a query starts there, and not an expression or a join whose first part is one.
  bool sees_query(size_t ahead = 0) const;

  const Token& take();
  bool accept(std::string_view phrase);
  void expect(std::string_view phrase);
  Name name(std::string_view what);
  /// Also a reserved word.
  Name any_name(std::string_view what);
  /// In parentheses.
  Names names();
  std::string string(std::string_view what);

  [[noreturn]] void fail(size_t at, std::string_view cause) const { source_.fail(at, cause); }
  /// Says that `wanted` should have come next. `keywords` are offered for a slip.
  [[noreturn]] void unexpected(std::string_view wanted, Words keywords = {}) const;

 private:
  /// How many tokens it spans, or 0.
  size_t match(std::string_view phrase) const;
  [[noreturn]] void refuse_depth(size_t at) const;

  const Source& source_;
  std::vector<Token> tokens_;
  /// By token: the index of the parenthesis that closes it, or 0.
  std::vector<size_t> closers_;
  size_t next_ = 0;
  size_t depth_ = 0;
};

}  // namespace millrace::sql::syntax
