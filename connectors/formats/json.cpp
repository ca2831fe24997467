#include <millrace/connectors/formats/json.hpp>
#include <millrace/connectors/formats/utf8.hpp>

namespace millrace {

void write_json_line(const Layout& layout, const void* slot, Encoder& out) {
  const size_t start = out.size();
  write_json(layout, slot, out);
  // A line is long enough for vector code to be faster even on ASCII.
  if (!detail::is_utf8_beyond_ascii(out.view().substr(start)))
    throw BadRecord("JSON cannot hold a string that is not UTF-8");
}

Row parse_json(std::string_view text, const Schema& schema, const TextRules& rules) {
  Row row;
  JsonReader(rules).read(text, row_layout(schema), &row);
  return row;
}

}  // namespace millrace
