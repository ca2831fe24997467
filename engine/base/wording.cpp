#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/text/utf8.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <vector>

namespace millrace {
namespace {

struct Character {
  size_t length;
  bool is_plain;
};

/// The first of `text`. A byte that is not UTF-8 counts as one.
Character first_character(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return {1, lead >= 0x20 && lead != 0x7f};
  const auto [code, length, valid] = utf8::decode_multibyte(text.data(), text.size());
  if (!valid) return {1, false};
  return {length, code >= 0xa0 && code != U'\u2028' && code != U'\u2029'};
}

/// Insertions, deletions, changes and swaps of neighbours.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> before(b.size() + 1), last(b.size() + 1), row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    before.swap(last);
    last.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) row[j] = std::min(row[j], before[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

std::string printable(std::string_view text) {
  std::string out;
  out.reserve(text.size());
  while (!text.empty()) {
    const auto [length, is_plain] = first_character(text);
    for (const char c : text.substr(0, length)) {
      if (is_plain) {
        out += c;
      } else if (c == '\n') {
        out += "\\n";
      } else if (c == '\r') {
        out += "\\r";
      } else if (c == '\t') {
        out += "\\t";
      } else {
        out += fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
      }
    }
    text.remove_prefix(length);
  }
  return out;
}

std::string fold_name(std::string_view name) {
  std::string out;
  for (const char c : name) {
    if (c != '_' && c != '-') out += c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  }
  return out;
}

std::string did_you_mean(std::string_view typed, std::span<const std::string> candidates) {
  constexpr size_t kLongestName = 256;
  constexpr size_t kShortestAbbreviation = 3;
  if (typed.size() > kLongestName) return {};
  const std::string slip = fold_name(typed);
  const size_t tolerance = std::clamp<size_t>(slip.size() / 3, 1, 3);
  const std::string* best = nullptr;
  size_t best_distance = 0;
  for (const std::string& candidate : candidates) {
    const std::string name = fold_name(candidate);
    const size_t distance = edit_distance(slip, name);
    const bool abbreviated = slip.size() >= kShortestAbbreviation && name.starts_with(slip);
    if ((distance <= tolerance || abbreviated) && (best == nullptr || distance < best_distance)) {
      best = &candidate;
      best_distance = distance;
    }
  }
  return best == nullptr ? std::string() : fmt::format("; did you mean \"{}\"?", *best);
}

}  // namespace millrace
