#include <millrace/connectors/database_table/database_table.hpp>
#include <millrace/connectors/database_table/finder.hpp>
#include <millrace/connectors/database_table/settings.hpp>
#include <millrace/connectors/http/url.hpp>
#include <millrace/engine/base/wording.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace millrace {
namespace database_table {
namespace {

using database::Description;

std::string describe_table(const Settings& settings) {
  const database::Relation& relation = settings.read.relation;
  const std::string place =
      settings.server() + (settings.connection.schema.empty() ? "" : '/' + settings.connection.schema);
  const std::string& condition = settings.read.condition;
  return printable(
      (relation.query.empty() ? fmt::format("'{}/{}'", place, relation.table) : "a query of '" + place + '\'') +
      (condition.empty() ? "" : " where " + condition));
}

struct ReadRows {
  const Settings& settings;
  const Description& description;
  sql::Columns columns;
  Layout layout;

  AnyCollection expand(const PBegin& begin) const {
    return database::read_rows(begin, settings.connection, settings.read, description, sql::record_type(columns),
                               std::make_shared<const Layout>(layout));
  }
};

struct WriteRows {
  const DatabaseConnection& connection;
  database::WriteOptions options;
  Layout layout;
  database::IsDeletion is_deletion;

  void expand(const AnyCollection& records) const {
    database::write_rows(records, connection, options, layout, is_deletion);
  }
};

/// All that is the same under any condition.
struct Shape {
  Shape(const Settings& settings, const sql::TableDefinition& definition, GraphBuilder& builder)
      : description(describe(settings.connection, settings.read.relation, builder, settings.server())),
        columns(definition.columns),
        not_null(definition.not_null) {
    if (columns.empty()) {
      for (const database::Column& column : description.columns) columns.push_back({column.name, type_of(column)});
    }
    std::vector<database::Column> sources;
    for (const sql::Column& column : columns) sources.push_back(description.at(column.name, settings.read.relation));
    conditions = std::make_shared<const Conditions>(settings.connection.kind, columns, std::move(sources),
                                                    description.is_unicode);
  }

  sql::Columns some(const std::vector<sql::Wanted>& wanted) const {
    sql::Columns chosen;
    chosen.reserve(wanted.size());
    for (const sql::Wanted& one : wanted) chosen.push_back(columns[one.position]);
    return chosen;
  }

  Layout layout(const std::vector<sql::Wanted>& wanted) const {
    Layout record = sql::record_layout(some(wanted));
    for (size_t i = 0; i < wanted.size(); ++i)
      record.members[i].layout.type.nullable = std::ranges::count(not_null, wanted[i].position) == 0;
    return record;
  }

  Description description;
  sql::Columns columns;
  std::vector<size_t> not_null;
  std::shared_ptr<const Conditions> conditions;
};

class SourceTable final : public sql::Table {
 public:
  SourceTable(Settings settings, std::shared_ptr<const Shape> shape)
      : settings_(std::move(settings)), shape_(std::move(shape)) {}

  std::string description() const override { return describe_table(settings_); }
  const sql::Columns& columns() const override { return shape_->columns; }
  sql::TableFacts facts() const override { return {.rows = shape_->description.rows}; }

  AnyCollection read(const PBegin& begin, const std::vector<sql::Wanted>& wanted) const override {
    return begin | ReadRows{settings_, shape_->description, shape_->some(wanted), shape_->layout(wanted)};
  }

  sql::TablePtr where(const sql::Expr& term) const override {
    const std::optional<std::string> text = shape_->conditions->translate(term);
    if (!text) return nullptr;
    Settings narrowed = settings_;
    narrowed.read.condition += (settings_.read.condition.empty() ? "" : " AND ") + *text;
    return std::make_shared<const SourceTable>(std::move(narrowed), shape_);
  }

  std::optional<sql::LookupFacts> lookups() const override {
    sql::LookupFacts facts{.cache_lifetime = settings_.cache_lifetime, .cache_bytes = settings_.cache_bytes};
    for (size_t position = 0; position < shape_->columns.size(); ++position) {
      if (shape_->conditions->can_be_key(position)) facts.keys.push_back(position);
    }
    return facts;
  }

  std::unique_ptr<sql::Finder> make_finder(const std::vector<size_t>& keys,
                                           const std::vector<sql::Wanted>& wanted) const override {
    const auto layout = std::make_shared<const Layout>(shape_->layout(wanted));
    return database_table::make_finder({settings_.connection, settings_.read, shape_->description, layout},
                                       shape_->conditions, keys);
  }

 private:
  Settings settings_;
  std::shared_ptr<const Shape> shape_;
};

/// Its columns are only those that the INSERT fills, so that the server gives the others their defaults.
class TargetTable final : public sql::Table {
 public:
  TargetTable(Settings settings, const sql::TableDefinition& definition, GraphBuilder& builder)
      : settings_(std::move(settings)) {
    if (settings_.connection.kind != DatabaseKind::postgresql || settings_.write.table.empty())
      throw GraphError(description() + " is only read; PostgreSQL's tables can be written to");
    const std::string question = settings_.server() + ' ' + to_string(sql::Type::row(definition.inserted));
    const Description table = describe(settings_.connection, settings_.read.relation, builder, question);
    definition.columns.empty() ? take_inserted(definition, table) : take_declared(definition);
    if (!settings_.upserts || !key_.empty()) return;
    if (table.primary_key.empty())
      throw GraphError(description() + " has no primary key; declare the key to upsert by");
    for (const size_t position : table.primary_key) {
      const database::Column& part = table.columns[position];
      const auto own = std::ranges::find(columns_, &part, [&](const sql::Column& one) { return table.find(one.name); });
      if (own == columns_.end())
        throw GraphError(fmt::format(R"(an upsert needs the key's column "{}")", printable(part.name)));
      key_.push_back(static_cast<size_t>(own - columns_.begin()));
    }
  }

  std::string description() const override { return describe_table(settings_); }
  const sql::Columns& columns() const override { return columns_; }
  sql::TableFacts facts() const override { return {}; }
  AnyCollection read(const PBegin& /*begin*/, const std::vector<sql::Wanted>& /*wanted*/) const override {
    throw GraphError(description() + " was opened for writing");
  }

  sql::Updates updates() const override { return sql::Updates::upserts; }
  std::string advice_on_updates() const override {
    return R"(declare a PRIMARY KEY, or set the property "upsert" to go by the server's)";
  }
  std::vector<size_t> primary_key() const override { return key_; }

  void write(const sql::Result& result) const override {
    WriteRows transform{settings_.connection, settings_.write, sql::record_layout(result.columns)};
    const std::vector<size_t>& key = result.is_updating ? *result.key : key_;
    if (!key.empty()) transform.options.key.emplace();
    for (const size_t position : key) transform.options.key->push_back(result.columns[position].name);
    if (result.is_updating) {
      if (key.empty())
        throw GraphError("this query updates its one row, which has no key; select a constant as one, and " +
                         advice_on_updates());
      transform.is_deletion = [at = result.columns.size()](const void* record) {
        return sql::retracts(static_cast<sql::Change>(static_cast<const Cell*>(record)[at].integer()));
      };
    }
    result.records | transform;
  }

 private:
  void take_inserted(const sql::TableDefinition& definition, const Description& table) {
    for (sql::Column column : definition.inserted) {
      try {
        const database::Column& own = table.at(column.name, settings_.read.relation);
        // The binder then converts literals such as '2024-05-01', and refuses other text.
        const bool takes_text = own.kind == Kind::string || own.kind == Kind::bytes || own.kind == Kind::decimal;
        const sql::TypeId id = column.type.id();
        if (id == sql::TypeId::null || (id == sql::TypeId::varchar && !takes_text)) column.type = type_of(own);
      } catch (const Error& error) {
        if (definition.lists_columns) throw;
        throw GraphError(std::string(error.what()) +
                         " (columns go by name: give the query's theirs with AS, or list them after the table)");
      }
      columns_.push_back(std::move(column));
    }
  }

  void take_declared(const sql::TableDefinition& definition) {
    for (size_t position = 0; position < definition.columns.size(); ++position) {
      const sql::Column& column = definition.columns[position];
      const bool is_listed = std::ranges::any_of(definition.inserted, [&](const sql::Column& listed) {
        return http::lower_case(listed.name) == http::lower_case(column.name);
      });
      if (definition.lists_columns && !is_listed) continue;
      if (std::ranges::count(definition.primary_key, position) > 0) key_.push_back(columns_.size());
      columns_.push_back(column);
    }
    // The server makes up the rest of the key, so each row is new.
    if (key_.size() < definition.primary_key.size()) key_.clear();
    // The binder then names the listed column that is unknown.
    if (columns_.empty()) columns_ = definition.columns;
  }

  Settings settings_;
  sql::Columns columns_;
  std::vector<size_t> key_;
};

sql::TablePtr open(const std::string& scheme, const sql::TableDefinition& definition, GraphBuilder& builder) {
  Settings settings(scheme, definition);
  if (definition.is_target) return std::make_shared<const TargetTable>(std::move(settings), definition, builder);
  auto shape = std::make_shared<const Shape>(settings, definition, builder);
  return std::make_shared<const SourceTable>(std::move(settings), std::move(shape));
}

}  // namespace
}  // namespace database_table

std::vector<sql::TableType> database_table_types() {
  std::vector<sql::TableType> types;
  for (const std::string scheme : {"postgresql", "postgres", "trino", "presto"}) {
    types.push_back({scheme, scheme + "://", [scheme](const sql::TableDefinition& definition, GraphBuilder& builder) {
                       return database_table::open(scheme, definition, builder);
                     }});
  }
  return types;
}

}  // namespace millrace
