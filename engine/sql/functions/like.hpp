#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace millrace::sql {

/// A pattern of LIKE. Matching never goes back past a `%`, so it takes linear time.
class LikePattern {
 public:
  /// Between two `%`, text with `_` within it is tried at each place in turn, so its length has a limit.
  static constexpr size_t kLongestSearch = 1000;

  /// `escape` is one character, or empty. Throws BadRecord if the pattern is malformed or past the limit.
  LikePattern(std::string_view pattern, std::string_view escape);

  bool matches(std::string_view text) const;

 private:
  /// Some `_`, then plain text.
  struct Run {
    size_t skipped = 0;
    std::string text;
  };
  /// What lies between two `%`, or before the first or after the last.
  using Stretch = std::vector<Run>;

  static bool take_prefix(std::span<const Run> stretch, std::string_view& text);
  static bool take_suffix(const Stretch& stretch, std::string_view& text);
  static bool take_first_match(const Stretch& stretch, std::string_view& text);

  std::vector<Stretch> stretches_;
};

/// The regular expression for a pattern of SIMILAR TO. Throws as above.
std::string similar_to_regex(std::string_view pattern, std::string_view escape);

}  // namespace millrace::sql
