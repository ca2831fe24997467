#pragma once

#include <millrace/connectors/database/description.hpp>
#include <millrace/engine/transforms/convert.hpp>

// Reading a table or a query from PostgreSQL, Trino or Presto. docs/databases.md has the details.

namespace millrace {
namespace database {

struct ReadOptions {
  Relation relation;
  /// SQL that each row must satisfy, in which all names and values are quoted: see quoting.hpp.
  std::string condition;
  /// Each is chosen when the read starts, unless it is set.
  std::string split_column;
  size_t splits = 0;
  size_t connections = 0;
};

/// Inside a transform's expand(), which this defines or adds children to: elements of `type`, whose slots `layout`
/// describes as a row. Each member is read from the column that Description::find() gives, and no other column is
/// fetched. It may have no members, and they may be Cells. Throws GraphError if a column cannot become its member.
AnyCollection read_rows(const PBegin& begin, const DatabaseConnection& connection, const ReadOptions& options,
                        const Description& description, ElementTypePtr type, std::shared_ptr<const Layout> layout);

/// All that DatabaseIO::Read is told.
struct ReadRequest {
  DatabaseConnection connection;
  ReadOptions options;
  std::vector<Value> query_values;
  std::vector<Value> condition_values;
  /// Without one, Rows of `columns`, or of all if there are none.
  std::optional<detail::LaidOut> target;
  std::vector<std::string> columns;
};

AnyCollection read_rows(const PBegin& begin, ReadRequest request);

}  // namespace database

namespace DatabaseIO {

/// Each setting returns a changed copy. Applying it asks the server for the columns, and throws DatabaseError if the
/// server refuses.
template <Element T>
class Read {
 public:
  explicit Read(database::ReadRequest request) : request_(std::move(request)) {}

  /// TABLE, SCHEMA.TABLE or CATALOG.SCHEMA.TABLE, in the server's letter case. A part that holds a dot is in quotes.
  Read from_table(const std::string& table) const {
    return with([&](auto& request) { request.options.relation = {.table = table}; });
  }
  /// $1, $2 and so on stand for the values.
  Read from_query(const std::string& query, std::vector<Value> values = {}) const {
    return with([&](auto& request) {
      request.options.relation = {.query = query};
      request.query_values = std::move(values);
    });
  }
  /// Only the rows for which this SQL is true. $1, $2 and so on stand for the values.
  Read where(std::string condition, std::vector<Value> values = {}) const {
    return with([&](auto& request) {
      request.options.condition = std::move(condition);
      request.condition_values = std::move(values);
    });
  }
  /// Only these columns, in this order.
  Read with_columns(std::vector<std::string> names) const
    requires std::same_as<T, Row>
  {
    return with([&](auto& request) { request.columns = std::move(names); });
  }
  /// Only the columns that the schema names, as its types.
  Read with_schema(const Schema& schema) const
    requires std::same_as<T, Row>
  {
    return with([&](auto& request) { request.target = detail::LaidOut::rows(schema); });
  }
  Read with_split_column(std::string name) const {
    return with([&](auto& request) { request.options.split_column = std::move(name); });
  }
  /// How many ranges to aim for. 0 goes by the size.
  Read with_splits(size_t count) const {
    return with([&](auto& request) { request.options.splits = count; });
  }
  /// How many ranges the embedded engine reads at once. 0 goes by the thread count.
  Read with_connections(size_t count) const {
    return with([&](auto& request) { request.options.connections = count; });
  }

  static std::string_view name() { return "DatabaseIO.Read"; }
  PCollection<T> expand(const PBegin& begin) const { return PCollection<T>(database::read_rows(begin, request_)); }

 private:
  template <class Change>
  Read with(Change change) const {
    Read changed = *this;
    change(changed.request_);
    return changed;
  }

  database::ReadRequest request_;
};

/// Rows that have the server's columns.
inline Read<Row> read(DatabaseConnection connection) { return Read<Row>({.connection = std::move(connection)}); }

/// Each member of the struct is read from the column of its name.
template <detail::Record T>
Read<T> read(const DatabaseConnection& connection) {
  return Read<T>({.connection = connection, .target = detail::LaidOut::of<T>()});
}

}  // namespace DatabaseIO
}  // namespace millrace
