#include <millrace/connectors/kafka_table/kafka_table.hpp>
#include <millrace/connectors/kafka_table/rows.hpp>
#include <millrace/connectors/kafka_table/topic_shape.hpp>
#include <millrace/engine/base/wording.hpp>

#include <fmt/core.h>

namespace millrace {
namespace kafka_table {
namespace {

struct ReadTopic {
  KafkaReadOptions options;
  kafka::Shape shape;

  AnyCollection expand(const PBegin& begin) const { return kafka::read(begin, options, shape); }
};

struct WriteTopic {
  KafkaWriteOptions options;
  MessageMapping mapping;

  void expand(const AnyCollection& records) const { write_messages(records, options, mapping); }
};

class KafkaTable final : public sql::Table {
 public:
  KafkaTable(const sql::TableDefinition& definition, GraphBuilder& builder)
      : settings_(definition),
        envelope_(definition.columns),
        not_null_(definition.not_null),
        primary_key_(definition.primary_key) {
    const bool is_declared = !definition.columns.empty();
    if (is_declared && settings_.has_metadata)
      throw GraphError(R"("metadata" is for inferred columns; declare those that you need, such as _offset BIGINT)");
    if (definition.is_target) {
      if (settings_.read.topics.names().size() != 1) throw GraphError("a table that is written to has one topic");
      // Beam's default is CSV, but a reader could not name the columns of that unless they are declared.
      shape_.format = settings_.text.format.value_or(is_declared ? tables::Format::csv : tables::Format::json);
      return;
    }
    if (is_declared && envelope_.fields.empty()) return;
    const std::string question =
        fmt::format("kafka table of {} with {}{} of {}", settings_.topic_names(), settings_.format_properties,
                    settings_.registry ? "avro" : "", to_string(sql::Type::row(envelope_.fields)));
    shape_ = tables::TextShape::decode(
        builder.learn(question, [&] { return infer_topic(settings_, envelope_.fields).encode(); }));
    if (is_declared) return;
    for (const sql::Column& column : shape_.columns) envelope_.add_field(column);
    if (settings_.has_metadata) envelope_.add_metadata();
  }

  std::string description() const override {
    const std::string_view text_format = envelope_.find(Part::bytes) ? "bytes" : name_of(shape_.format);
    return fmt::format("'{}{}' ({})", kScheme, printable(settings_.location),
                       settings_.registry ? "avro" : text_format);
  }
  const sql::Columns& columns() const override { return envelope_.columns; }

  sql::TableFacts facts() const override {
    // A second read would settle on other offsets.
    return {.is_endless = !settings_.read.end,
            .reads_once = true,
            .rows = shape_.rows ? std::optional(static_cast<double>(*shape_.rows)) : std::nullopt};
  }

  AnyCollection read(const PBegin& begin, const std::vector<sql::Wanted>& wanted) const override {
    return begin | ReadTopic{settings_.read, reading(settings_, envelope_, shape_, not_null_, wanted)};
  }

  sql::Updates updates() const override { return sql::Updates::upserts; }
  std::string advice_on_updates() const override {
    return "declare the table with a PRIMARY KEY, or select every column that the query groups by";
  }
  std::vector<size_t> primary_key() const override { return primary_key_; }

  void write(const sql::Result& result) const override {
    std::optional<std::vector<size_t>> key = result.is_updating ? result.key : std::nullopt;
    // A key's bytes must not depend on the plan, or an edited query would no longer replace the rows of the old one.
    if (key) std::ranges::sort(*key);
    if (!primary_key_.empty()) key = primary_key_;
    const KafkaWriteOptions options{.connection = settings_.read.connection,
                                    .topic = settings_.topic_names(),
                                    .is_exactly_once = !settings_.is_at_least_once.value_or(false),
                                    .is_guarantee_chosen = settings_.is_at_least_once.has_value()};
    result.records | WriteTopic{options, writing(settings_, shape_.format, result, key)};
  }

 private:
  Settings settings_;
  Envelope envelope_;
  std::vector<size_t> not_null_;
  std::vector<size_t> primary_key_;
  /// Of the envelope's fields.
  tables::TextShape shape_;
};

}  // namespace
}  // namespace kafka_table

sql::TableType kafka_table_type() {
  return {.name = "kafka",
          .prefix = std::string(kafka_table::kScheme),
          .open = [](const sql::TableDefinition& definition, GraphBuilder& builder) {
            return std::make_shared<const kafka_table::KafkaTable>(definition, builder);
          }};
}

}  // namespace millrace
