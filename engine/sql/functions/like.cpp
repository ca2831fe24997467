#include <millrace/engine/sql/functions/characters.hpp>
#include <millrace/engine/sql/functions/like.hpp>

namespace millrace::sql {

namespace {

/// Calls visit(character, is_escaped).
template <class Visit>
void read_pattern(std::string_view pattern, std::string_view escape, Visit visit) {
  if (count_characters(escape) > 1) throw BadRecord("ESCAPE takes one character");
  bool is_escaped = false;
  for (size_t at = 0; at < pattern.size(); at = next_character(pattern, at)) {
    const std::string_view character = pattern.substr(at, next_character(pattern, at) - at);
    const bool escapes = !is_escaped && character == escape;
    if (!escapes) visit(character, is_escaped);
    is_escaped = escapes;
  }
  if (is_escaped) throw BadRecord("the pattern ends with its ESCAPE character");
}

bool skip_characters(size_t count, std::string_view& text) {
  for (; count > 0 && !text.empty(); --count) text.remove_prefix(next_character(text, 0));
  return count == 0;
}

}  // namespace

LikePattern::LikePattern(std::string_view pattern, std::string_view escape) : stretches_(1) {
  size_t searched = 0;
  read_pattern(pattern, escape, [&](std::string_view character, bool is_escaped) {
    Stretch& stretch = stretches_.back();
    if (!is_escaped && character == "%") {
      if (stretches_.size() > 1 && stretch.size() > 1 && searched > kLongestSearch) {
        throw BadRecord("the pattern has more than 1000 characters between two %, with _ among them");
      }
      if (stretches_.size() == 1 || !stretch.empty()) stretches_.emplace_back();
      searched = 0;
      return;
    }
    ++searched;
    const bool is_any = !is_escaped && character == "_";
    if (stretch.empty() || (is_any && !stretch.back().text.empty())) stretch.emplace_back();
    stretch.back().skipped += is_any ? 1 : 0;
    if (!is_any) stretch.back().text += character;
  });
}

bool LikePattern::matches(std::string_view text) const {
  if (!take_prefix(stretches_.front(), text)) return false;
  if (stretches_.size() == 1) return text.empty();
  if (!take_suffix(stretches_.back(), text)) return false;
  for (size_t i = 1; i + 1 < stretches_.size(); ++i) {
    if (!take_first_match(stretches_[i], text)) return false;
  }
  return true;
}

bool LikePattern::take_prefix(std::span<const Run> stretch, std::string_view& text) {
  for (const Run& run : stretch) {
    if (!skip_characters(run.skipped, text) || !text.starts_with(run.text)) return false;
    text.remove_prefix(run.text.size());
  }
  return true;
}

bool LikePattern::take_suffix(const Stretch& stretch, std::string_view& text) {
  for (auto run = stretch.rbegin(); run != stretch.rend(); ++run) {
    if (!text.ends_with(run->text)) return false;
    text.remove_suffix(run->text.size());
    for (size_t i = 0; i < run->skipped; ++i) {
      if (text.empty()) return false;
      text = text.substr(0, previous_character(text, text.size()));
    }
  }
  return true;
}

bool LikePattern::take_first_match(const Stretch& stretch, std::string_view& text) {
  const Run& first = stretch.front();
  if (!skip_characters(first.skipped, text)) return false;
  for (size_t at = 0; (at = find_text(text, first.text, at)) != kNowhere; ++at) {
    std::string_view rest = text.substr(at + first.text.size());
    if (take_prefix(std::span(stretch).subspan(1), rest)) {
      text = rest;
      return true;
    }
  }
  return false;
}

std::string similar_to_regex(std::string_view pattern, std::string_view escape) {
  std::string regex = "(?s)";
  int open_brackets = 0;
  read_pattern(pattern, escape, [&](std::string_view character, bool is_escaped) {
    const char first = character[0];
    if (!is_escaped && open_brackets == 0 && (first == '%' || first == '_')) {
      regex += first == '%' ? ".*" : ".";
      return;
    }
    if (!is_escaped) open_brackets += first == '[' ? 1 : first == ']' && open_brackets > 0 ? -1 : 0;
    const std::string_view special = is_escaped ? "\\.^$|*+?(){}[]-" : open_brackets == 0 ? "\\.^$" : "\\";
    if (special.find(first) != kNowhere) regex += '\\';
    regex += character;
  });
  return regex;
}

}  // namespace millrace::sql
