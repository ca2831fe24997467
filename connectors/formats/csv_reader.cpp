#include <millrace/connectors/formats/csv_reader.hpp>

#include <charconv>

namespace millrace::csv {
namespace {

/// For a field that is not text, where none of these could be a value.
bool means_null(std::string_view text) {
  if (text.empty() || text == "-") return true;
  if (text[0] >= '0' && text[0] <= '9') return false;
  for (const std::string_view spelling : {"null", "na", "n/a", "#n/a", "none", "\\n"}) {
    if (equals_ignoring_case(text, spelling)) return true;
  }
  return false;
}

}  // namespace

Reader::Reader(const Header& header) : header_(header), json_(header.options().rules()) {}

bool Reader::read(std::string_view record, void* slot) {
  if (const char* const fault = splitter_.split(record, header_.style().separator)) throw BadRecord(fault);

  if (splitter_.is_blank(header_.quotes_all()) || header_.is_repeated_by(record)) return false;

  if (splitter_.size() != header_.cell_count()) {
    throw BadRecord("expected " + std::to_string(header_.cell_count()) + " cells, found " +
                    std::to_string(splitter_.size()) +
                    (splitter_.size() > header_.cell_count() ? "; a cell that holds the separator needs quotes" : ""));
  }
  void* const base = header_.layout().open(slot);
  const Header::Source* source = header_.sources().data();
  for (const Layout::Member& member : header_.layout().members) {
    try {
      read_cell(source->column == Header::kNoColumn ? Cell{} : splitter_.cell(source->column), member.layout,
                source->rules, member.slot(base));
    } catch (const BadRecord&) {
      rethrow_in_field(member.name);
    }
    ++source;
  }
  return true;
}

[[gnu::always_inline]] inline void Reader::read_cell(Cell cell, const Layout& layout, const TextRules& rules,
                                                     void* slot) {
  const Kind kind = layout.type.kind;
  std::string_view text = cell.text;
  if ((kind == Kind::string || kind == Kind::bytes) && !layout.is_json) {
    if (header_.is_spaced() && !cell.is_quoted) text = trim(text);
    if (layout.type.nullable && (cell.is_quoted ? text.empty() && header_.quotes_all() : text.empty() || text == kNull))
      return layout.reset(slot);
    if (header_.options().guard_formulas) text = without_guard(text);

    return kind == Kind::string ? layout.store_bytes(text, layout.open(slot))
                                : read_scalar(layout, text, rules, layout.open(slot));
  }

  text = trim(text);
  if (layout.type.nullable && means_null(text)) return layout.reset(slot);
  if (text.empty()) throw BadRecord("it is empty, and is not optional");
  if (!is_scalar(kind) || layout.is_json) return json_.read(text, layout, slot);
  void* const content = layout.open(slot);
  if (int64_t count = 0; is_integer(kind)) {
    const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
    if (error == std::errc() && end == text.end() && count >= 0 && layout.store_count(count, content)) return;
  }
  read_scalar(layout, is_number(kind) ? plain_number(text, kind, header_.style(), number_) : text, rules, content);
}

}  // namespace millrace::csv
