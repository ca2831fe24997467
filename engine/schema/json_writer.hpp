#pragma once

#include <millrace/engine/schema/layout.hpp>

namespace millrace {

/// Appends the value in `slot` as compact JSON. Strings are not checked: their bytes should be UTF-8.
/// Times are ISO 8601 strings, bytes are base64, and NaN and the infinities are strings.
void write_json(const Layout& layout, const void* slot, Encoder& out);
void write_json_string(std::string_view text, Encoder& out);

/// As write_json, but a scalar that stands alone has no quotes.
void show_text(const Layout& layout, const void* slot, Encoder& out);

}  // namespace millrace
