#pragma once

#include <millrace/engine/base/error.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace millrace {

/// A regular expression or a replacement that is malformed, or a group that the pattern does not have.
class PatternError : public Error {
 public:
  using Error::Error;
};

class Match;
class Matches;

/// A compiled regular expression in PCRE2's syntax, over UTF-8. \w, \d, \s and \b follow Unicode. A byte that is not
/// valid UTF-8 is matched as if it were kSubstitute, and comes back unchanged in results.
///
/// Immutable and cheap to copy: any number of threads may use one. Matching valid text does not allocate, unless it
/// backtracks deeply. It throws BadRecord if the text is over kMaxText or makes the pattern backtrack beyond the match
/// limit.
class Pattern {
 public:
  static constexpr std::size_t kMaxGroups = 127;
  static constexpr std::size_t kMaxText = std::size_t{1} << 31;
  /// A control character, so that `.` and negated classes match it and \w and \s do not.
  static constexpr char kSubstitute = '\x1A';

  /// Throws PatternError, with the offset and the cause.
  explicit Pattern(std::string_view source);

  const std::string& source() const;
  /// Not counting group 0, the whole match.
  std::size_t group_count() const;
  /// The number of a named group. Throws PatternError if there is none.
  std::size_t group(std::string_view name) const;
  /// In the order of the groups, each once.
  std::vector<std::string> group_names() const;
  /// Returns `number`. Throws PatternError if there is no such group.
  std::size_t group(std::size_t number) const;

  /// Matches the whole of `text`.
  Match match(std::string_view text) const;
  /// The first match anywhere in `text`.
  Match find(std::string_view text) const;
  /// Every match that starts at or after the character at byte `from`, for a range-based for loop.
  Matches find_all(std::string_view text, std::size_t from = 0) const;

  /// In `replacement`, $1 and ${name} stand for groups, and \$ and \\ for those characters.
  std::string replace_all(std::string_view text, std::string_view replacement) const;
  std::string replace_first(std::string_view text, std::string_view replacement) const;
  /// Throws the PatternError that replacing a match would.
  void check_replacement(std::string_view replacement) const;

 private:
  friend class Match;
  friend class Matches;
  class Compiled;

  std::shared_ptr<const Compiled> compiled_;
};

/// The result of one search, false if nothing matched. It borrows the text and the pattern.
class Match {
 public:
  explicit operator bool() const { return groups_ != 0; }

  /// A group's text: empty if it took no part in the match. Throws PatternError if the pattern has no such group.
  std::string_view operator[](std::size_t group) const {
    if (!has(group)) return {};
    return {text_ + bounds_[2 * group], bounds_[2 * group + 1] - bounds_[2 * group]};
  }
  std::string_view operator[](std::string_view name) const;

  /// Whether a group took part in the match.
  bool has(std::size_t group) const {
    if (group < groups_) [[likely]]
      return bounds_[2 * group] != kUnset;
    check(group);
    return false;
  }

  /// The byte offsets of a successful match in the text.
  std::size_t start() const { return bounds_[0]; }
  std::size_t stop() const { return bounds_[1]; }

 private:
  friend class Pattern;
  friend class Matches;
  static constexpr std::uint32_t kUnset = ~std::uint32_t{0};

  Match(const Pattern::Compiled& pattern, std::string_view text) : pattern_(&pattern), text_(text.data()) {}
  void check(std::size_t group) const;

  const Pattern::Compiled* pattern_;
  const char* text_;
  std::size_t groups_ = 0;  // How many pairs of bounds_ are set.
  std::array<std::uint32_t, 2 * (Pattern::kMaxGroups + 1)> bounds_;
};

namespace detail {

/// A text as PCRE2 may see it: itself if it is valid UTF-8, else a copy of the same length with substitutes.
class Subject {
 public:
  explicit Subject(std::string_view text);

  std::string_view view() const { return repaired_.empty() ? text_ : repaired_; }
  bool is_ascii() const { return ascii_; }

 private:
  std::string_view text_;
  std::string repaired_;
  bool ascii_;
};

}  // namespace detail

/// One pass over the matches in a text, left to right. It borrows the text and the pattern.
class Matches {
 public:
  struct End {};
  struct Iterator {
    Matches* matches;

    const Match& operator*() const { return matches->match_; }
    void operator++() const { matches->next(); }
    bool operator==(End) const { return !matches->match_; }
  };

  Matches(const Pattern& pattern, std::string_view text, std::size_t from);

  Iterator begin() {
    next();
    return {this};
  }
  static End end() { return {}; }

  /// The next match, valid until the next call; false when there are no more.
  const Match& next();

 private:
  detail::Subject subject_;
  std::size_t from_;
  bool after_empty_ = false;
  Match match_;
};

}  // namespace millrace
