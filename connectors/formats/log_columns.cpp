#include <millrace/connectors/formats/log_columns.hpp>
#include <millrace/connectors/formats/log_text.hpp>
#include <millrace/engine/base/wording.hpp>

#include <fmt/format.h>

#include <charconv>

namespace millrace::logs {
namespace {

size_t column_for(const Layout::Member& member, const Schema& columns) {
  if (!is_scalar(member.layout.type.kind)) {
    throw GraphError(fmt::format(R"(field "{}" is {}, but a log's column holds a single value)", printable(member.name),
                                 to_string(member.layout.type)));
  }
  if (const auto column = columns.find(member.name)) return *column;
  std::vector<std::string> names;
  for (const Field& field : columns.fields()) names.push_back(field.name);
  throw GraphError(fmt::format(R"(field "{}" is none of the log's columns ({}){})", printable(member.name),
                               fmt::join(names, ", "), did_you_mean(member.name, names)));
}

}  // namespace

ColumnWriter::ColumnWriter(const Schema& columns, const Layout& layout, const TimeRules& rules)
    : layout_(layout), rules_(rules.text) {
  for (const Layout::Member& member : layout.members) {
    sources_.push_back({column_for(member, columns),
                        member.layout.type.kind == Kind::timestamp ? std::make_unique<TimeReader>(rules) : nullptr});
  }
}

[[gnu::always_inline]] inline void ColumnWriter::write_cell(Cell text, const Layout& layout, const Source& source,
                                                            void* slot) const {
  const Kind kind = layout.type.kind;
  const bool is_text = kind == Kind::string || kind == Kind::bytes;
  if (is_text ? text.data() == nullptr : text.empty() || text == "-") {
    if (!layout.type.nullable) throw BadRecord("the line has no value for it, and it is not optional");
    return layout.reset(slot);
  }
  void* const content = layout.open(slot);
  if (is_text) return layout.store_bytes(text, content);
  if (source.times) return source.times->read(text, layout, content);
  if (int64_t count = 0; is_integer(kind)) {
    const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
    if (error == std::errc() && end == text.end() && text[0] > '0' && layout.store_count(count, content)) return;
  }
  read_scalar(layout, text, rules_, content);
}

void ColumnWriter::write(std::span<const Cell> cells, void* slot) {
  void* const base = layout_.open(slot);
  const Source* source = sources_.data();
  for (const Layout::Member& member : layout_.members) {
    try {
      write_cell(cells[source->column], member.layout, *source, member.slot(base));
    } catch (const BadRecord&) {
      rethrow_in_field(member.name);
    }
    ++source;
  }
}

std::vector<size_t> ColumnWriter::columns_read() const {
  std::vector<size_t> columns;
  columns.reserve(sources_.size());
  for (const Source& source : sources_) columns.push_back(source.column);
  return columns;
}

Reader::Reader(const LogFormat& format, const Layout& layout)
    : columns_(format.schema().size() > 0 ? format.schema() : layout.type.schema),
      splitter_(format.make_splitter(columns_)),
      writer_(columns_, layout, format.time_rules()),
      cells_(columns_.size()) {
  splitter_->need_only(writer_.columns_read());
}

bool Reader::read(std::string_view line, void* slot) {
  if (!tidy_line(line)) return false;
  std::fill(cells_.begin(), cells_.end(), Cell());
  splitter_->split(line, cells_);
  writer_.write(cells_, slot);
  return true;
}

}  // namespace millrace::logs
