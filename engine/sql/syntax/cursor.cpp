#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/sql/syntax/cursor.hpp>
#include <millrace/engine/text/utf8.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace millrace::sql::syntax {

namespace {

using Kind = Token::Kind;

constexpr size_t kMaxNesting = 200;

bool is_among(const Token& token, Words words) {
  return std::any_of(words.begin(), words.end(), [&](std::string_view word) { return token.is(word); });
}

bool is_reserved(const Token& token) {
  return is_among(token,
                  {"AND",    "AS",    "BETWEEN", "CASE",      "DISTINCT", "ELSE",  "EXCEPT", "FALSE", "FROM",  "GROUP",
                   "HAVING", "IN",    "IS",      "INTERSECT", "JOIN",     "LIKE",  "LIMIT",  "NOT",   "NULL",  "ON",
                   "OR",     "ORDER", "SELECT",  "THEN",      "TRUE",     "UNION", "USING",  "WHEN",  "WHERE", "WITH"});
}

void require_utf8(const Source& source) {
  std::string text(source.text());
  size_t first_bad = text.size();
  for (size_t at = 0; at < text.size(); ++at) {
    if (static_cast<unsigned char>(text[at]) < 0x80) continue;
    const utf8::Sequence sequence = utf8::decode_multibyte(text.data() + at, text.size() - at);
    if (sequence.valid) {
      at += sequence.length - 1;
    } else {
      text[at] = '?';
      first_bad = std::min(first_bad, at);
    }
  }
  if (first_bad < text.size()) {
    Source(std::move(text), source.origin()).fail(first_bad, "SQL must be UTF-8, and this byte is not");
  }
}

}  // namespace

Cursor::Cursor(const Source& source) : source_(source) {
  require_utf8(source);
  Lexer lexer(source.text());
  std::vector<size_t> open;
  do {
    const Token& token = tokens_.emplace_back(lexer.next());
    closers_.push_back(0);
    if (token.kind == Kind::malformed) fail(token.span.begin, token.text);
    if (token.is("(")) open.push_back(tokens_.size() - 1);
    if (open.size() > kMaxNesting) refuse_depth(token.span.begin);
    if (token.is(")") && !open.empty()) {
      closers_[open.back()] = tokens_.size() - 1;
      open.pop_back();
    }
  } while (tokens_.back().kind != Kind::end);
  const size_t end = tokens_.size() > 1 ? tokens_[tokens_.size() - 2].span.end : 0;
  tokens_.back().span = {end, end};
}

Cursor::Level::Level(Cursor& cursor) : cursor_(cursor) {
  if (cursor.depth_ == kMaxNesting) cursor.refuse_depth(cursor.here());
  ++cursor.depth_;
}

void Cursor::refuse_depth(size_t at) const { fail(at, fmt::format("this is nested more than {} deep", kMaxNesting)); }

size_t Cursor::match(std::string_view phrase) const {
  for (size_t count = 0;; ++count) {
    const size_t space = phrase.find(' ');
    if (!peek(count).is(phrase.substr(0, space))) return 0;
    if (space == std::string_view::npos) return count + 1;
    phrase.remove_prefix(space + 1);
  }
}

bool Cursor::sees_any(Words words, size_t ahead) const { return is_among(peek(ahead), words); }

bool Cursor::sees_name(size_t ahead) const {
  const Token& token = peek(ahead);
  return token.kind == Kind::quoted_name || (token.kind == Kind::word && !is_reserved(token));
}

bool Cursor::sees_alias() const {
  return sees_name() && !sees_any({"ANTI", "ASOF", "CROSS", "FETCH", "FOR", "FULL", "INNER", "LEFT", "NATURAL",
                                   "OFFSET", "OUTER", "QUALIFY", "RIGHT", "SEMI", "WINDOW"});
}

bool Cursor::sees_query(size_t ahead) const {
  for (; peek(ahead).is("("); ++ahead) {
    const size_t closer = closers_[next_ + ahead];
    if (closer != 0 &&
        !is_among(tokens_[closer + 1], {")", "UNION", "INTERSECT", "EXCEPT", "ORDER", "LIMIT", "OFFSET", "FETCH"})) {
      return false;
    }
  }
  const Token& second = peek(ahead + 1);
  if (peek(ahead).is("TABLE")) return sees_name(ahead + 1) || second.kind == Kind::string;
  if (peek(ahead).is("VALUES")) return second.is("(") || (second.kind != Kind::symbol && !is_reserved(second));
  return sees_any({"SELECT", "WITH"}, ahead);
}

const Token& Cursor::take() {
  const Token& token = peek();
  if (token.kind != Kind::end) ++next_;
  return token;
}

bool Cursor::accept(std::string_view phrase) {
  const size_t count = match(phrase);
  next_ += count;
  return count != 0;
}

void Cursor::expect(std::string_view phrase) {
  if (!accept(phrase))
    unexpected(phrase.size() > 2 || phrase[0] >= 'A' ? std::string(phrase) : fmt::format("\"{}\"", phrase));
}

Name Cursor::name(std::string_view what) {
  if (sees(Kind::word) && !sees_name()) {
    fail(here(), fmt::format("expected {}, but found {}; as a name, that word needs double quotes", what,
                             source_.quote(peek().span)));
  }
  return any_name(what);
}

Name Cursor::any_name(std::string_view what) {
  if (!sees(Kind::word) && !sees(Kind::quoted_name)) unexpected(what);
  const Token& token = take();
  return {token.kind == Kind::word ? std::string(source_.text(token.span)) : token.text, token.span.begin};
}

Names Cursor::names() {
  Names list;
  expect("(");
  do {
    list.push_back(any_name("a column's name"));
  } while (accept(","));
  expect(")");
  return list;
}

std::string Cursor::string(std::string_view what) {
  if (!sees(Kind::string)) unexpected(fmt::format("{} in single quotes", what));
  return take().text;
}

void Cursor::unexpected(std::string_view wanted, Words keywords) const {
  if (sees(Kind::end)) fail(here(), fmt::format("expected {}, but the text ends", wanted));
  const std::vector<std::string> candidates(keywords.begin(), keywords.end());
  const auto advice_on = [&](const Token& token) {
    const bool may_be_slip =
        token.kind == Kind::word && token.text.size() > 3 && !is_among(token, keywords) && !is_reserved(token);
    return may_be_slip ? did_you_mean(token.text, candidates) : std::string();
  };
  // A misspelt keyword is often taken for an alias, and the parser stumbles on what follows it.
  const bool blames_last = next_ > 0 && advice_on(peek()).empty() && !advice_on(tokens_[next_ - 1]).empty();
  const Token& culprit = blames_last ? tokens_[next_ - 1] : peek();
  const std::string found = source_.quote(culprit.span);
  fail(culprit.span.begin, fmt::format(fmt::runtime(culprit.kind == Kind::symbol ? "expected {}, but found \"{}\"{}"
                                                                                 : "expected {}, but found {}{}"),
                                       wanted, found, advice_on(culprit)));
}

}  // namespace millrace::sql::syntax
