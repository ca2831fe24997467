#include <millrace/engine/coders/coder.hpp>

#include <fmt/core.h>
#include <xxhash.h>

namespace millrace {

std::string to_string(const CoderSpec& coder) {
  constexpr std::string_view kPrefix = "beam:coder:";
  constexpr std::string_view kSuffix = ":v1";
  std::string text = coder.urn;
  if (text.starts_with(kPrefix) && text.ends_with(kSuffix)) {
    text = text.substr(kPrefix.size(), text.size() - kPrefix.size() - kSuffix.size());
  }
  if (!coder.payload.empty()) text += fmt::format(" {:016x}", XXH3_64bits(coder.payload.data(), coder.payload.size()));
  for (size_t i = 0; i < coder.components.size(); ++i) text += (i == 0 ? "<" : ", ") + to_string(coder.components[i]);
  return coder.components.empty() ? text : text + ">";
}

}  // namespace millrace
