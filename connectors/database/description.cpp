#include <millrace/connectors/database/backend.hpp>
#include <millrace/connectors/database/description.hpp>
#include <millrace/connectors/database/postgres/catalog.hpp>
#include <millrace/connectors/database/quoting.hpp>
#include <millrace/connectors/database/retries.hpp>
#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/model/graph_builder.hpp>

#include <xxhash.h>

#include <bit>
#include <set>

namespace millrace::database {
namespace {

// Checkpoints keep a description in this form: the columns, each followed by its parts; the key; a byte for
// is_unicode; the estimate.

void encode(const std::vector<Column>& columns, Encoder& out) {
  out.varint(columns.size());
  for (const Column& column : columns) {
    out.sized(column.name);
    out.sized(column.type);
    out.sized(column.base);
    out.byte(static_cast<uint8_t>(column.kind));
    out.byte(column.nullable ? 1 : 0);
    out.varint(static_cast<uint64_t>(column.digits));
    out.varint(static_cast<uint64_t>(column.scale));
    encode(column.parts, out);
  }
}

std::vector<Column> decode_columns(Decoder& in) {
  std::vector<Column> columns;
  for (uint64_t left = in.varint(); left > 0; --left) {
    columns.push_back({.name = std::string(in.sized()),
                       .type = std::string(in.sized()),
                       .base = std::string(in.sized()),
                       .kind = static_cast<Kind>(in.byte()),
                       .nullable = in.byte() != 0,
                       .digits = static_cast<int>(in.varint()),
                       .scale = static_cast<int>(in.varint()),
                       .parts = decode_columns(in)});
  }
  return columns;
}

std::string encode(const Description& description) {
  Encoder out;
  encode(description.columns, out);
  out.varint(description.primary_key.size());
  for (const size_t position : description.primary_key) out.varint(position);
  out.byte(description.is_unicode ? 1 : 0);
  if (description.rows) out.big_endian64(std::bit_cast<uint64_t>(*description.rows));
  return std::string(out.view());
}

Description decode(std::string_view bytes) {
  Decoder in(bytes);
  Description description{.columns = decode_columns(in)};
  for (uint64_t left = in.varint(); left > 0; --left) description.primary_key.push_back(in.varint());
  description.is_unicode = in.byte() != 0;
  if (in.remaining() > 0) description.rows = std::bit_cast<double>(in.big_endian64());
  return description;
}

Schema schema_of(const std::vector<Column>& columns) {
  std::vector<Field> fields;
  fields.reserve(columns.size());
  for (const Column& column : columns) fields.push_back({column.name, field_type(column)});
  return Schema(std::move(fields));
}

const Column* find_column(const std::vector<Column>& columns, std::string_view name) {
  const Column* similar = nullptr;
  size_t similar_count = 0;
  for (const Column& column : columns) {
    if (column.name == name) return &column;
    if (column.name.size() != name.size() || http::lower_case(column.name) != http::lower_case(name)) continue;
    similar = &column;
    ++similar_count;
  }
  return similar_count == 1 ? similar : nullptr;
}

}  // namespace

std::string Relation::sql(const DatabaseConnection& connection) const {
  if (query.empty()) return quote_table(connection, table) + " AS t";
  // The query may end in a comment.
  return '(' + query.substr(0, query.find_last_not_of("; \t\r\n") + 1) + "\n) AS t";
}

std::string Relation::description() const { return query.empty() ? "table " + printable(table) : "the query"; }

FieldType field_type(const Column& column) {
  FieldType type = column.kind == Kind::array ? FieldType::array(field_type(column.parts[0]))
                   : column.kind == Kind::map ? FieldType::map(field_type(column.parts[0]), field_type(column.parts[1]))
                   : column.kind == Kind::row ? FieldType::row(schema_of(column.parts))
                                              : FieldType(column.kind);
  type.nullable = column.nullable;
  return type;
}

const Column* part_for(const Column& column, const Layout& target, size_t member) {
  if (column.kind == Kind::row && !target.positional) return find_column(column.parts, target.members[member].name);
  return member < column.parts.size() ? &column.parts[member] : nullptr;
}

const Column* Description::find(std::string_view name) const { return find_column(columns, name); }

const Column& Description::at(std::string_view name, const Relation& relation) const {
  if (const Column* const column = find(name)) return *column;
  std::vector<std::string> names;
  names.reserve(columns.size());
  for (const Column& column : columns) names.push_back(column.name);
  throw Error(fmt::format("{} has no column \"{}\"{}", relation.description(), printable(name),
                          printable(did_you_mean(name, names))));
}

Schema Description::schema() const { return schema_of(columns); }

Description describe(const DatabaseConnection& connection, const Relation& relation) {
  Description description = with_retries(connection, [&] {
    if (connection.kind != DatabaseKind::postgresql) return trino::describe(connection, relation);
    pq::Connection server(connection);
    return pq::describe(server, connection, relation);
  });
  std::set<std::string_view> names;
  for (const Column& column : description.columns) {
    if (names.insert(column.name).second) continue;
    throw DatabaseError(fmt::format("{} has two columns named \"{}\"; give each a name of its own with AS",
                                    relation.description(), printable(column.name)));
  }
  return description;
}

Description describe(const DatabaseConnection& connection, const Relation& relation, GraphBuilder& builder,
                     std::string_view key) {
  const std::string question = fmt::format("columns of {} {}", key, digest_of(relation.sql(connection)));
  return decode(builder.learn(question, [&] { return encode(describe(connection, relation)); }));
}

std::string digest_of(std::string_view text) { return fmt::format("{:016x}", XXH3_64bits(text.data(), text.size())); }

}  // namespace millrace::database
