#include <millrace/connectors/formats/utf8.hpp>
#include <millrace/connectors/kafka/avro/registry.hpp>
#include <millrace/connectors/kafka/sample.hpp>
#include <millrace/connectors/kafka_table/topic_shape.hpp>
#include <millrace/connectors/tables/inference.hpp>
#include <millrace/engine/base/wording.hpp>

#include <fmt/core.h>

#include <set>

namespace millrace::kafka_table {
namespace {

using avro::Form;
using sql::TypeId;
using tables::Format;

std::optional<uint32_t> schema_id(std::string_view value) {
  if (value.size() < 5 || value[0] != '\0') return std::nullopt;
  return Decoder(value.substr(1)).big_endian32();
}

/// Finds the SQL types of one Avro schema.
class AvroColumns {
 public:
  /// A field that has no SQL type is an error if `needs_all`, and is otherwise left out.
  explicit AvroColumns(bool needs_all) : needs_all_(needs_all) {}

  sql::Columns of(const avro::Type& record, int depth) {
    sql::Columns columns;
    for (size_t i = 0; i < record.parts.size(); ++i) {
      if (const auto type = type_of(*record.parts[i], depth + 1)) {
        columns.push_back({record.names[i], *type});
      } else if (needs_all_) {
        throw GraphError(fmt::format(R"(the Avro field "{}" has no SQL type; declare the columns that you need)",
                                     printable(record.names[i])));
      }
    }
    return columns;
  }

 private:
  static constexpr int kDeepest = 32;

  static sql::Type logical_type(const avro::Type& type) {
    if (type.logical == Kind::decimal)
      return sql::Type::decimal(std::min(type.precision, 38), std::min(type.scale, 38));
    if (type.logical == Kind::date) return TypeId::date;
    return type.logical == Kind::time ? TypeId::time : TypeId::timestamp;
  }

  std::optional<sql::Type> type_of(const avro::Type& type, int depth) {
    // A record may lead back to itself.
    if (depth > kDeepest || ++count_ > tables::kMostColumns) return std::nullopt;
    if (type.logical) return logical_type(type);
    switch (type.form) {
      case Form::boolean:
        return TypeId::boolean;
      case Form::int32:
        return TypeId::integer;
      case Form::int64:
        return TypeId::bigint;
      case Form::float32:
        return TypeId::float32;
      case Form::float64:
        return TypeId::float64;
      case Form::bytes:
      case Form::fixed:
        return TypeId::varbinary;
      case Form::record:
        return sql::Type::row(of(type, depth));
      case Form::array:
      case Form::map: {
        const auto item = type_of(*type.parts[0], depth + 1);
        if (!item) return std::nullopt;
        return type.form == Form::array ? sql::Type::array(*item) : sql::Type::map(TypeId::varchar, *item);
      }
      case Form::choice: {
        std::vector<const avro::Type*> branches = type.parts;
        std::erase_if(branches, [](const avro::Type* branch) { return branch->form == Form::null; });
        return branches.size() == 1 ? type_of(*branches[0], depth + 1) : std::nullopt;
      }
      default:
        return TypeId::varchar;
    }
  }

  bool needs_all_;
  size_t count_ = 0;
};

/// The fields of the newest schema in the sample, then those that only older ones have.
sql::Columns avro_columns(const SchemaRegistry& settings, const kafka::Sample& sample, bool needs_all) {
  std::set<uint32_t, std::greater<>> ids;
  for (const std::string& value : sample.values) {
    if (const auto id = schema_id(value)) ids.insert(*id);
  }
  avro::Registry registry(settings);
  registry.check();
  sql::Columns columns;
  std::set<std::string> names;
  for (const uint32_t id : ids) {
    try {
      const auto schema = registry.schema(id);
      if (schema->root().form != Form::record) continue;
      for (sql::Column& column : AvroColumns(needs_all).of(schema->root(), 0)) {
        if (names.insert(column.name).second) columns.push_back(std::move(column));
      }
    } catch (const BadRecord&) {
      // Reading will refuse that message, with its place.
      continue;
    }
  }
  if (columns.empty() && needs_all) throw GraphError("its messages are not Avro records whose schema the registry has");
  return columns;
}

tables::TextShape shape_of(const kafka::Sample& sample, const Settings& settings, const sql::Columns& declared) {
  if (settings.registry) {
    const sql::Columns found = avro_columns(*settings.registry, sample, declared.empty());
    return {.columns = declared.empty() ? found : tables::respelled(declared, found)};
  }
  std::vector<std::string_view> texts;
  for (const std::string& value : sample.values) {
    if (!schema_id(value) && detail::is_utf8(value)) texts.emplace_back(value);
  }
  if (texts.empty() && !sample.values.empty()) {
    throw GraphError(
        schema_id(sample.values[0])
            ? R"(its messages start as Avro does; name their schema registry in the property "registry")"
            : "its messages are not UTF-8 text; declare (headers MAP<VARCHAR, VARBINARY>, payload VARBINARY)");
  }
  return tables::infer_shape(texts, settings.text, declared);
}

}  // namespace

tables::TextShape infer_topic(const Settings& settings, const sql::Columns& declared) {
  const std::optional<Format> format = settings.text.format;
  if (settings.text.has_own_columns() || (format == Format::csv && !declared.empty()))
    return shape_of({}, settings, declared);
  const kafka::Sample sample = kafka::take_sample(settings.read);
  const std::string topic = printable(settings.topic_names());
  if (sample.values.empty() && declared.empty()) {
    throw GraphError(fmt::format(
        R"(the topic "{}" has no messages yet to infer columns from; declare them with CREATE EXTERNAL TABLE)", topic));
  }
  try {
    tables::TextShape shape = shape_of(sample, settings, declared);
    shape.rows = sample.offsets;
    return shape;
  } catch (const Error& error) {
    throw GraphError(fmt::format(R"(cannot read the topic "{}" as a table: {})", topic, error.what()));
  }
}

}  // namespace millrace::kafka_table
