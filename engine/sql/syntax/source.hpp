#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace millrace::sql::syntax {

/// Bytes of a source's text.
struct Span {
  size_t begin = 0;
  size_t end = 0;
};

/// SQL text, and the errors that point into it. They show neither a table's properties nor the password in an address.
class Source {
 public:
  Source(std::string text, std::string origin);

  const std::string& origin() const { return origin_; }
  std::string_view text() const { return text_; }
  std::string_view text(Span span) const { return text().substr(span.begin, span.end - span.begin); }
  /// The start of that text, fit for a message.
  std::string quote(Span span) const;
  /// Throws SqlError.
  [[noreturn]] void fail(size_t at, std::string_view cause) const;

 private:
  std::string text_;
  std::string origin_;
};

/// Whether it has anything that a message would hide.
bool may_hold_secrets(std::string_view text);
/// A location or TBLPROPERTIES, less its passwords, tokens and private keys. It names jobs, so it must never change.
std::string without_credentials(std::string_view literal);

}  // namespace millrace::sql::syntax
