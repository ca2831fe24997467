#pragma once

#include <millrace/engine/coders/coders.hpp>

template <class T>
std::string encoded(const T& value) {
  mr::Encoder out;
  mr::Coder<T>::encode(value, out);
  return std::string(out.view());
}

/// Decodes over `slot`, and insists that every byte is used.
template <class T>
T decoded(std::string_view bytes, T slot = {}) {
  mr::Decoder in(bytes);
  mr::Coder<T>::decode(in, slot);
  mr::detail::expect_end(in);
  return slot;
}
