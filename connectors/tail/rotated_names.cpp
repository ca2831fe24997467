#include <millrace/connectors/filesystems/compression.hpp>
#include <millrace/connectors/tail/rotated_names.hpp>

#include <algorithm>

namespace millrace::tail {
namespace {

constexpr size_t kDateDigits = 8;

bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// "worker-1" is a log of its own.
bool is_mark(std::string_view text) {
  if (text == ".old") return true;
  if (text.size() < 2 || !is_digit(text[1]) || text.find_first_not_of("0123456789._-:T") != std::string_view::npos) {
    return false;
  }
  const auto digits = static_cast<size_t>(std::count_if(text.begin(), text.end(), is_digit));
  return text[0] == '.' || ((text[0] == '-' || text[0] == '_') && digits >= kDateDigits);
}

std::vector<std::string> names_before_mark(const std::string& path) {
  std::vector<std::string> names;
  for (size_t at = directory_of(path).size() + 1; at < path.size(); ++at) {
    if (is_mark(std::string_view(path).substr(at))) names.push_back(path.substr(0, at));
  }
  return names;
}

/// The digits after the last dot, if they are too few for a date.
std::string_view number_of(std::string_view path) {
  const std::string_view last = path.substr(path.rfind('.') + 1);
  return last.size() < kDateDigits && std::all_of(last.begin(), last.end(), is_digit) ? last : "";
}

}  // namespace

std::string without_compression(const std::string& path) {
  return path.substr(0, path.size() - suffix_of(compression_named_by(path)).size());
}

std::vector<std::string> names_before_suffix(const std::string& path) {
  std::string plain = without_compression(path);
  std::vector<std::string> names = names_before_mark(plain);
  if (plain != path) names.push_back(std::move(plain));
  return names;
}

std::string name_before_infix(const std::string& path) {
  const std::string plain = without_compression(path);
  const size_t dot = plain.rfind('.');
  if (dot == std::string::npos || dot < directory_of(plain).size() || is_mark(plain.substr(dot))) return {};
  const std::vector<std::string> stems = names_before_mark(plain.substr(0, dot));
  return stems.empty() ? std::string() : stems.front() + plain.substr(dot);
}

std::string stem_of(const std::string& path) { return path.substr(0, path.find('.', directory_of(path).size() + 1)); }

bool is_named_older(const std::string& a, const std::string& b) {
  const std::string first = without_compression(a);
  const std::string second = without_compression(b);
  const std::string_view m = number_of(first);
  const std::string_view n = number_of(second);
  return m == n ? first < second : std::pair(m.size(), m) > std::pair(n.size(), n);
}

}  // namespace millrace::tail
