#include <millrace/connectors/formats/csv_reader.hpp>
#include <millrace/connectors/formats/unknown_field.hpp>

namespace millrace::csv {

bool means_null(std::string_view text) {
  if (text.empty() || text == "-") return true;
  if (text[0] >= '0' && text[0] <= '9') return false;
  for (const std::string_view spelling : {"null", "na", "n/a", "#n/a", "none", "\\n"}) {
    if (equals_ignoring_case(text, spelling)) return true;
  }
  return false;
}

Reader::Reader(const Header& header) : Reader(header, header.layout(), {}) {
  for (const Layout::Member& member : layout_.members) add_field(member, fields_.size());
}

Reader::Reader(const Header& header, const Layout& layout, std::span<const size_t> positions)
    : header_(header), layout_(layout), json_(header.options().rules()) {
  fields_.reserve(layout.members.size());
  for (const size_t position : positions) add_field(layout.members[fields_.size()], position);
}

void Reader::add_field(const Layout::Member& member, size_t position) {
  const Header::Source& source = header_.sources()[position];
  const Kind kind = member.layout.type.kind;
  fields_.push_back({&member,
                     &source,
                     {member.layout, source.rules, header_.style().has_plain_points(kind)},
                     (kind == Kind::string || kind == Kind::bytes) && !member.layout.is_json});
}

[[gnu::always_inline]] inline void Reader::read_text(Cell cell, const Field& field, void* slot) const {
  const Layout& layout = field.member->layout;
  std::string_view text = cell.text;
  if (header_.is_spaced() && !cell.is_quoted) text = trim(text);
  if (layout.type.nullable && (cell.is_quoted ? text.empty() && header_.quotes_all() : text.empty() || text == kNull))
    return layout.reset(slot);
  if (header_.options().guard_formulas) text = without_guard(text);

  return layout.type.kind == Kind::string ? layout.store_bytes(text, layout.open(slot))
                                          : read_scalar(layout, text, field.source->rules, layout.open(slot));
}

bool Reader::read(std::string_view record, void* slot) {
  if (const char* const fault = splitter_.split(record, header_.style().separator)) throw BadRecord(fault);

  const bool starts_with_text = !record.empty() && record[0] > '"' && record[0] != header_.style().separator;
  if ((!starts_with_text && splitter_.is_blank(header_.quotes_all())) || header_.is_repeated_by(record)) return false;

  if (splitter_.size() != header_.cell_count()) {
    throw BadRecord("expected " + std::to_string(header_.cell_count()) + " cells, found " +
                    std::to_string(splitter_.size()) +
                    (splitter_.size() > header_.cell_count() ? "; a cell that holds the separator needs quotes" : ""));
  }
  if (!header_.refused_columns().empty()) check_refused_columns();
  void* const base = layout_.open(slot);
  for (Field& field : fields_) {
    const size_t column = field.source->column;
    const Cell cell = column == Header::kNoColumn ? Cell{} : splitter_.cell(column);
    void* const to = field.member->slot(base);
    try {
      if (field.is_text) {
        read_text(cell, field, to);
      } else if (cell.text.empty() || !field.usual.read(cell.text, to)) {
        read_value(trim(cell.text), field, to);
      }
    } catch (const BadRecord&) {
      rethrow_in_field(field.member->name);
    }
  }
  return true;
}

void Reader::read_value(std::string_view text, const Field& field, void* slot) {
  const Layout& layout = field.member->layout;
  const Kind kind = layout.type.kind;
  if (layout.type.nullable && means_null(text)) return layout.reset(slot);
  if (text.empty()) throw BadRecord("it is empty, and is not optional");
  if (!is_scalar(kind) || layout.is_json) return json_.read(text, layout, slot);
  if (is_number(kind)) {
    if (field.source->rules.types_are_guessed) check_guess(text, kind);
    text = plain_number(text, kind, header_.style(), number_);
  }
  read_scalar(layout, text, field.source->rules, layout.open(slot));
}

void Reader::check_refused_columns() {
  for (const auto& [column, name] : header_.refused_columns()) {
    if (!trim(splitter_.cell(column).text).empty()) refuse_unknown_field(name);
  }
}

}  // namespace millrace::csv
