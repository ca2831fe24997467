#include <millrace/connectors/kafka_table/rows.hpp>
#include <millrace/connectors/tables/row_format.hpp>

#include <fmt/format.h>

namespace millrace::kafka_table {
namespace {

/// Fills a record that has more than fields of the value. Any thread may use it.
struct RecordFiller {
  struct Other {
    size_t place;
    Part part;
    sql::Column column;
    bool is_required;
  };

  void operator()(const kafka::Fetched& message, const kafka::Decoders& decoders, void* slot) const {
    Cell* const record = static_cast<Cell*>(slot);
    Cell* fields = record;
    if (row_size > 0) {
      const std::span<Cell> row = allocate_cells(row_size, CellStorage::current().arena());
      std::ranges::fill(row, Cell::null());
      record[row_place] = Cell::of_items(row);
      fields = row.data();
    }
    if (!places.empty()) decoders.value(message.value.value_or(""), fields);
    spread(fields);
    for (const Other& other : others) {
      Cell& cell = record[other.place];
      cell = read_part(other.part, other.column, message);
      if (other.is_required && cell.is_null())
        throw BadRecord(fmt::format(R"(field "{}": the message has none, and it is NOT NULL)", other.column.name));
    }
  }

  /// The format leaves the fields side by side.
  void spread(Cell* cells) const {
    for (size_t i = places.size(); i-- > 0;) {
      if (places[i] != i) cells[places[i]] = std::exchange(cells[i], Cell::null());
    }
  }

  /// Of the wanted fields, rising: in the record, or else in the row that holds them.
  std::vector<size_t> places;
  size_t row_place = 0;
  size_t row_size = 0;
  std::vector<Other> others;
};

AnyMessageFormat value_format(const Settings& settings, const tables::TextShape& shape,
                              const std::vector<size_t>& not_null, const std::vector<sql::Wanted>& wanted) {
  if (!settings.registry) {
    return {.description = fmt::format("{} {}", name_of(shape.format), settings.format_properties),
            .make_decoder = tables::message_readers("kafka", {.location = settings.location, .not_null = not_null},
                                                    settings.text, shape, wanted)};
  }
  const auto rows = std::make_shared<const tables::WantedRows>(shape, wanted, not_null);
  return detail::avro_messages({.layout = {rows, &rows->layout()}}, *settings.registry, {});
}

std::vector<sql::Wanted> fields_of(const sql::Wanted& row, size_t count) {
  std::vector<sql::Wanted> fields = row.fields;
  std::ranges::sort(fields, {}, &sql::Wanted::position);
  for (size_t position = 0; row.fields.empty() && position < count; ++position) fields.push_back({position});
  return fields;
}

}  // namespace

kafka::Shape reading(const Settings& settings, const Envelope& envelope, const tables::TextShape& fields,
                     const std::vector<size_t>& not_null, const std::vector<sql::Wanted>& wanted) {
  sql::Columns columns;
  std::vector<sql::Wanted> wanted_fields;
  std::vector<size_t> required_fields;
  RecordFiller filler;
  bool needs_key_or_headers = false;
  for (const sql::Wanted& one : wanted) {
    const size_t place = columns.size();
    const Part part = envelope.parts[one.position];
    const bool is_required = std::ranges::count(not_null, one.position) > 0;
    columns.push_back(envelope.columns[one.position]);
    if (part == Part::field) {
      wanted_fields.push_back({envelope.field_at(one.position), one.fields});
      if (is_required) required_fields.push_back(wanted_fields.back().position);
      filler.places.push_back(place);
    } else if (part == Part::row) {
      wanted_fields = fields_of(one, envelope.fields.size());
      for (const sql::Wanted& field : wanted_fields) filler.places.push_back(field.position);
      filler.row_place = place;
      filler.row_size = envelope.fields.size();
    } else {
      filler.others.push_back({place, part, columns.back(), is_required});
      needs_key_or_headers = needs_key_or_headers || part == Part::key || part == Part::headers;
    }
  }

  kafka::Shape shape{.type = sql::record_type(columns)};
  shape.value = envelope.fields.empty() ? stateless_format(nullptr, "bytes", [](std::string_view, void*) {}, {})
                                        : value_format(settings, fields, required_fields, wanted_fields);
  shape.value.description += fmt::format(", reading the columns [{}] as {}", tables::describe(envelope.columns, wanted),
                                         to_string(sql::Type::row(columns)));
  if (needs_key_or_headers) shape.key = KafkaFormat::bytes();
  if (filler.row_size > 0 || !filler.others.empty()) shape.fill_record = std::move(filler);
  return shape;
}

}  // namespace millrace::kafka_table
