#pragma once

// One value to or from JSON, outside a pipeline's transforms.

#include <millrace/connectors/formats/json_reader.hpp>
#include <millrace/engine/schema/row.hpp>

namespace millrace {

/// Appends the value in `slot` as one line of JSON. Throws BadRecord for text that is not UTF-8.
void write_json_line(const Layout& layout, const void* slot, Encoder& out);

/// Throws BadRecord.
template <class T>
T parse_json(std::string_view text, const TextRules& rules = {}) {
  T value{};
  JsonReader(rules).read(text, layout_of<T>(), &value);
  return value;
}
Row parse_json(std::string_view text, const Schema& schema, const TextRules& rules = {});

template <class T>
std::string json_text(const T& value) {
  Encoder out;
  if constexpr (std::same_as<T, Row>) {
    write_json_line(row_layout(value.schema()), &value, out);
  } else {
    write_json_line(layout_of<T>(), &value, out);
  }
  return std::string(out.view());
}

}  // namespace millrace
