#pragma once

#include <millrace/engine/schema/byte_search.hpp>

namespace millrace::detail {

bool is_utf8_beyond_ascii(std::string_view text);

inline bool is_utf8(std::string_view text) {
  return !word::any(text, [](uint64_t bytes) { return bytes & word::kHighBits; }) || is_utf8_beyond_ascii(text);
}

}  // namespace millrace::detail
