#pragma once

#include <fmt/core.h>

#include <string>
#include <utility>

namespace millrace {

/// A password or token. It prints as <secret>, has no coder, and is left out of stored options.
class Secret {
 public:
  Secret() = default;
  explicit Secret(std::string text) : text_(std::move(text)) {}

  /// The only way to the text.
  const std::string& reveal() const { return text_; }
  bool empty() const { return text_.empty(); }

 private:
  std::string text_;
};

}  // namespace millrace

template <>
struct fmt::formatter<millrace::Secret> {
  static constexpr auto parse(format_parse_context& context) { return context.begin(); }
  static auto format(const millrace::Secret& /*secret*/, format_context& context) {
    return fmt::format_to(context.out(), "<secret>");
  }
};
