#pragma once

#include <millrace/engine/coders/coders.hpp>

namespace millrace {

/// Appends `value` in a form that people can read: a string as it is, a number so that it reads back the same, a time
/// in ISO 8601, a compound value as JSON, and a type that has only a Coder as the hex of its encoding.
template <class T>
void append_text(const T& value, Encoder& out) {
  if constexpr (std::same_as<T, std::string>) {
    out.raw(value);
  } else {
    show_text(layout_of<T>(), &value, out);
  }
}

}  // namespace millrace
