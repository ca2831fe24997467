#include <millrace/connectors/formats/utf8.hpp>
#include <millrace/connectors/kafka_table/envelope.hpp>
#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/schema/scalar_text.hpp>

#include <fmt/core.h>

namespace millrace::kafka_table {
namespace {

using sql::Type;
using sql::TypeId;

struct Name {
  std::string_view name;
  Part part;
};
constexpr std::array<Name, 6> kMetadata{{{"_key", Part::key},
                                         {"_timestamp", Part::timestamp},
                                         {"_topic", Part::topic},
                                         {"_partition", Part::partition},
                                         {"_offset", Part::offset},
                                         {"_headers", Part::headers}}};
/// Beam's.
constexpr std::array<Name, 4> kNested{{{"message_key", Part::key},
                                       {"event_timestamp", Part::timestamp},
                                       {"headers", Part::headers},
                                       {"payload", Part::bytes}}};

Part part_named(std::string_view name, std::span<const Name> names) {
  const auto found = std::ranges::find_if(names, [&](const Name& one) { return equals_ignoring_case(name, one.name); });
  return found == names.end() ? Part::field : found->part;
}

bool is_text(const Type& type) { return type.storage() == sql::Storage::text; }

Type usual_type(Part part) {
  switch (part) {
    case Part::timestamp:
      return TypeId::timestamp;
    case Part::partition:
      return TypeId::integer;
    case Part::offset:
      return TypeId::bigint;
    case Part::headers:
      return Type::map(TypeId::varchar, TypeId::varchar);
    default:
      return TypeId::varchar;
  }
}

/// Beam's ARRAY<ROW<key VARCHAR, values ARRAY<VARBINARY>>>.
bool is_header_list(const Type& type) {
  if (type.id() != TypeId::array || type.item_type(0).id() != TypeId::row) return false;
  const sql::Columns& fields = type.item_type(0).parts();
  return fields.size() == 2 && is_text(fields[0].type) && fields[1].type.id() == TypeId::array &&
         is_text(fields[1].type.item_type(0));
}

bool suits(Part part, const Type& type) {
  if (part == Part::key || part == Part::bytes) return is_text(type);
  if (part == Part::partition && type.id() == TypeId::bigint) return true;
  if (part != Part::headers) return type == usual_type(part);
  return is_header_list(type) || (type.id() == TypeId::map && is_text(type.item_type(0)) && is_text(type.item_type(1)));
}

Cell text_cell(std::optional<std::string_view> bytes, const Type& type) {
  if (!bytes) return Cell::null();
  if (type.id() == TypeId::varchar && !detail::is_utf8(*bytes))
    throw BadRecord("it is not UTF-8 text; declare it with VARBINARY");
  return CellStorage::current().keep(*bytes);
}

Cell list_of(std::span<const Cell> items) {
  const std::span<Cell> kept = allocate_cells(items.size(), CellStorage::current().arena());
  std::ranges::copy(items, kept.begin());
  return Cell::of_items(kept);
}

/// A name comes once, in the order of names: in a map with its last value, and in Beam's list with all of them.
Cell read_headers(const Type& type, const kafka::Fetched& message) {
  std::vector<KafkaHeader> headers;
  message.read_headers(headers);
  std::ranges::stable_sort(headers, {}, &KafkaHeader::name);
  const bool is_map = type.id() == TypeId::map;
  const Type& entry = is_map ? type : type.item_type(0);
  const Type& value_type = is_map ? entry.item_type(1) : entry.item_type(1).item_type(0);
  std::vector<Cell> items;
  std::vector<Cell> values;
  for (size_t i = 0; i < headers.size(); ++i) {
    const auto& [name, value] = headers[i];
    values.push_back(value ? text_cell(value->data, value_type) : Cell::null());
    if (i + 1 < headers.size() && headers[i + 1].name == name) continue;
    const Cell key = text_cell(name, entry.item_type(0));
    if (is_map) {
      items.insert(items.end(), {key, values.back()});
    } else {
      items.push_back(list_of(std::array{key, list_of(values)}));
    }
    values.clear();
  }
  return list_of(items);
}

void write_headers(const Type& type, std::span<const Cell> items, MessageDraft& message) {
  const auto add = [&](const Cell& name, const Cell& value) {
    if (name.is_null()) throw BadRecord("a header's name is NULL");
    message.add_header(name.text(), value.is_null() ? std::nullopt : std::optional(value.text()));
  };
  if (type.id() == TypeId::map) {
    for (size_t i = 0; i < items.size(); i += 2) add(items[i], items[i + 1]);
    return;
  }
  for (const Cell& entry : items) {
    if (entry.is_null() || entry.items()[1].is_null()) continue;
    for (const Cell& value : entry.items()[1].items()) add(entry.items()[0], value);
  }
}

}  // namespace

Envelope::Envelope(const sql::Columns& declared) {
  const auto has = [&](Part part) {
    return std::ranges::any_of(declared, [&](const sql::Column& one) { return part_named(one.name, kNested) == part; });
  };
  const bool is_nested = has(Part::headers) && has(Part::bytes);
  for (const sql::Column& column : declared) {
    Part part = part_named(column.name, kMetadata);
    if (is_nested && part == Part::field) part = part_named(column.name, kNested);
    if (part == Part::field) {
      if (!is_nested) {
        add_field(column);
        continue;
      }
      throw GraphError(fmt::format(
          R"(a table with "headers" and "payload" has the value's fields inside payload, so "{}" belongs there)",
          printable(column.name)));
    }
    if (part == Part::bytes && column.type.id() == TypeId::row) {
      part = Part::row;
      fields = column.type.parts();
    } else if (!suits(part, column.type)) {
      throw GraphError(fmt::format(R"("{}" is a part of each message, and cannot be {}; declare it as {})", column.name,
                                   to_string(column.type), to_string(usual_type(part))));
    }
    if (find(part)) throw GraphError(fmt::format(R"("{}" is the same as an earlier column)", column.name));
    columns.push_back(column);
    parts.push_back(part);
  }
}

void Envelope::add_field(const sql::Column& column) {
  columns.push_back(column);
  parts.push_back(Part::field);
  fields.push_back(column);
}

void Envelope::add_metadata() {
  for (const auto& [name, part] : kMetadata) {
    if (std::ranges::count(fields, name, &sql::Column::name) > 0)
      throw GraphError(fmt::format(R"(the messages have a field "{}", so the table cannot have "metadata")", name));
    columns.push_back({std::string(name), usual_type(part)});
    parts.push_back(part);
  }
}

std::optional<size_t> Envelope::find(Part part) const {
  const auto found = std::ranges::find(parts, part);
  return found == parts.end() ? std::nullopt : std::optional<size_t>(found - parts.begin());
}

size_t Envelope::field_at(size_t position) const {
  return static_cast<size_t>(std::ranges::count(std::span(parts).first(position), Part::field));
}

Cell read_part(Part part, const sql::Column& column, const kafka::Fetched& message) {
  try {
    switch (part) {
      case Part::key:
        return text_cell(message.key, column.type);
      case Part::timestamp:
        return message.timestamp ? Cell::of_integer(message.timestamp->millis() * 1000) : Cell::null();
      case Part::topic:
        return CellStorage::current().keep(message.topic);
      case Part::partition:
        return Cell::of_integer(message.partition);
      case Part::offset:
        return Cell::of_integer(message.offset);
      case Part::headers:
        return read_headers(column.type, message);
      default:
        return text_cell(message.value, column.type);
    }
  } catch (const BadRecord&) {
    rethrow_in_field(column.name);
  }
}

void write_part(Part part, const sql::Type& type, const Cell& cell, MessageDraft& message) {
  if (cell.is_null()) return;
  if (part == Part::bytes) message.value().raw(cell.text());
  if (part == Part::key) message.key().raw(cell.text());
  if (part == Part::timestamp) message.set_timestamp(Timestamp::from_millis(cell.integer() / 1000));
  if (part == Part::headers) write_headers(type, cell.items(), message);
}

}  // namespace millrace::kafka_table
