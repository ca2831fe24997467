#pragma once

#include <millrace/engine/coders/coders.hpp>

namespace millrace {

/// Appends `value` in a form that people can read.
template <class T>
void append_text(const T& value, Encoder& out) {
  if constexpr (std::same_as<T, std::string>) {
    out.raw(value);
  } else if constexpr (std::integral<T>) {
    out.raw(std::to_string(value));
  } else {
    Encoder bytes;
    Coder<T>::encode(value, bytes);
    for (const char byte : bytes.view()) {
      out.byte("0123456789abcdef"[static_cast<uint8_t>(byte) >> 4]);
      out.byte("0123456789abcdef"[byte & 15]);
    }
  }
}

}  // namespace millrace
