#include <millrace/connectors/kafka_table/rows.hpp>
#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/schema/json_writer.hpp>

#include <fmt/format.h>

namespace millrace::kafka_table {
namespace {

using tables::Format;

/// Lays out the cells at `positions` of a record as a row.
Layout layout_at(const sql::Columns& columns, const std::vector<size_t>& positions) {
  sql::Columns some;
  some.reserve(positions.size());
  for (const size_t position : positions) some.push_back(columns[position]);
  Layout layout = sql::record_layout(some);
  for (size_t i = 0; i < positions.size(); ++i) layout.members[i].offset = positions[i] * sizeof(Cell);
  return layout;
}

AnyMessageFormat as_lines(const std::shared_ptr<const Layout>& layout) {
  if (layout->members.size() != 1) throw GraphError("the format lines takes one column; csv, json and avro take any");
  return stateless_format(nullptr, "lines", {}, [layout](const void* record, Encoder& out) {
    const Layout::Member& only = layout->members[0];
    const Cell* const cell = static_cast<const Cell*>(record) + (only.offset / sizeof(Cell));
    if (cell->is_null()) throw BadRecord("the format lines has no NULL");
    show_text(only.layout, cell, out);
  });
}

/// No `format` is Avro.
AnyMessageFormat format_of(const Settings& settings, std::optional<Format> format, Layout fields,
                           const AvroOptions& avro) {
  const auto layout = std::make_shared<const Layout>(std::move(fields));
  if (!format) {
    return detail::avro_messages({.layout = layout}, settings.registry.value(), avro);
  }
  if (format == Format::json) return detail::json_messages({.layout = layout}, {});
  if (format == Format::lines) return as_lines(layout);
  if (format != Format::csv)
    throw GraphError(
        fmt::format("the format {} is only read; csv, json, avro and lines are written", name_of(*format)));
  if (settings.text.csv.decimal_mark == ',')
    throw GraphError("numbers are written with a point; leave the property decimal_mark out");
  return detail::csv_messages({.layout = layout}, settings.text.csv);
}

/// Fills in the messages of one lane.
struct MessageFiller {
  void operator()(const Batch& batch, size_t row, MessageDraft& message) const {
    const Cell* const record = sql::Records(batch, width)[row];
    const bool is_gone = is_updating && sql::retracts(static_cast<sql::Change>(record[width - 1].integer()));
    if (key) key(record, message.key());
    for (const auto& [position, part, type] : others) {
      if (part == Part::key && is_updating && record[position].is_null())
        throw BadRecord("its key is NULL, so no later message could replace it");
      if (!is_gone || part == Part::key) write_part(part, type, record[position], message);
    }
    if (is_gone || !value) return;
    if (!row_position) {
      value(record, message.value());
    } else if (const Cell& fields = record[*row_position]; !fields.is_null()) {
      value(fields.items().data(), message.value());
    }
  }

  size_t width;
  bool is_updating;
  std::optional<size_t> row_position;
  std::vector<std::tuple<size_t, Part, sql::Type>> others;
  EncodeMessage key;
  EncodeMessage value;
};

}  // namespace

MessageMapping writing(const Settings& settings, Format format, const sql::Result& result,
                       const std::optional<std::vector<size_t>>& key) {
  const Envelope envelope(result.columns);
  MessageFiller filler{result.width(), result.is_updating, envelope.find(Part::row)};
  std::vector<size_t> fields;
  for (size_t position = 0; position < envelope.parts.size(); ++position) {
    const Part part = envelope.parts[position];
    if (part == Part::field) fields.push_back(position);
    if (part > Part::row) filler.others.emplace_back(position, part, result.columns[position].type);
  }

  const std::optional<Format> text_format = settings.registry ? std::nullopt : std::optional(format);
  AnyMessageFormat value_format;
  if (!envelope.fields.empty()) {
    Layout layout = filler.row_position ? sql::record_layout(envelope.fields) : layout_at(result.columns, fields);
    value_format = format_of(settings, text_format, std::move(layout), settings.avro);
  } else if (!envelope.find(Part::bytes)) {
    throw GraphError("no column is left for the messages' value");
  }

  AnyMessageFormat key_format;
  if (const auto own_key = envelope.find(Part::key); own_key && key && *key != std::vector{*own_key}) {
    throw GraphError(fmt::format(
        R"(rows are replaced by their message's key, so declare PRIMARY KEY ({0}), or leave the column {0} out)",
        printable(result.columns[*own_key].name)));
  } else if (!own_key && key) {
    key_format =
        format_of(settings, settings.key_format ? settings.key_format : text_format, layout_at(result.columns, *key),
                  {.use_latest_schema = settings.avro.use_latest_schema, .record_name = "Key"});
  }

  return {fmt::format("key={} at {} value={}", key_format.description,
                      fmt::join(key.value_or(std::vector<size_t>()), ","), value_format.description),
          [filler, key_format, value_format, topic = settings.topic_names()]() -> FillMessage {
            MessageFiller own = filler;
            if (key_format.make_encoder) own.key = key_format.make_encoder({topic, true});
            if (value_format.make_encoder) own.value = value_format.make_encoder({topic, false});
            return own;
          }};
}

}  // namespace millrace::kafka_table
