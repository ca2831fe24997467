#pragma once

#include <millrace/connectors/database/connection.hpp>
#include <millrace/engine/schema/schema.hpp>

namespace millrace {
class GraphBuilder;
struct Layout;
}  // namespace millrace

namespace millrace::database {

/// What is read: one of the two is set.
struct Relation {
  /// See split_table_name().
  std::string table;
  std::string query;

  /// What follows FROM, under the name "t".
  std::string sql(const DatabaseConnection& connection) const;
  /// For messages. A query's text is left out, since it may hold a secret.
  std::string description() const;
};

/// A column of a table or a query, or a part of one.
struct Column {
  std::string name;
  /// As the server writes it, such as "numeric(10,2)" or "array(bigint)". It is valid in a cast.
  std::string type;
  /// That type without parameters and domains. PostgreSQL's is its name in pg_type if it is built in, such as "int4" or
  /// "timestamptz", and otherwise "enum" or "other"; an array's is "array".
  std::string base;
  /// What holds each of its values exactly. Types that have no Kind of their own are the text that the server prints.
  Kind kind = Kind::string;
  bool nullable = true;
  /// Of a decimal.
  int digits = 0;
  int scale = 0;
  /// An array's item; a map's key and value; a row's fields.
  std::vector<Column> parts;
};

FieldType field_type(const Column& column);
/// The part of an array, a map or a row that goes to a member of `target`, which is of that kind too. Null if none
/// does.
const Column* part_for(const Column& column, const Layout& target, size_t member);

struct Description {
  std::vector<Column> columns;
  /// Positions, in the key's order. Only PostgreSQL's tables have one.
  std::vector<size_t> primary_key;
  /// The server's estimate, if it has one at hand.
  std::optional<double> rows;
  /// Otherwise the database's encoding may lack a character, and the server then refuses a query that holds it.
  bool is_unicode = true;

  /// The column of that name, or else the only one that differs from it in letter case alone. Null if there is none.
  const Column* find(std::string_view name) const;
  /// The same, but throws an Error that names `relation`.
  const Column& at(std::string_view name, const Relation& relation) const;
  /// Of Rows that have every column.
  Schema schema() const;
};

/// Asks the server, with retries. Throws DatabaseError.
Description describe(const DatabaseConnection& connection, const Relation& relation);
/// The same through GraphBuilder::learn(). Descriptions of one `relation` on several servers are told apart by `key`.
Description describe(const DatabaseConnection& connection, const Relation& relation, GraphBuilder& builder,
                     std::string_view key);

/// Stands for text that may hold a secret, in a payload or a question.
std::string digest_of(std::string_view text);

}  // namespace millrace::database
