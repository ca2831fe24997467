#pragma once

#include <millrace/connectors/database/description.hpp>
#include <millrace/engine/sql/expr/expr.hpp>

// Our conditions as a server's SQL, wherever that means the same. Names and values are quoted.

namespace millrace::database_table {

/// The type that holds each of a column's values.
sql::Type type_of(const database::Column& column);

/// Any thread may use it. A table's columns go by position.
class Conditions {
 public:
  /// `columns` are what the server's `sources` are read as. See Description::is_unicode.
  Conditions(DatabaseKind kind, sql::Columns columns, std::vector<database::Column> sources, bool is_unicode);

  /// TRUE for the same rows as `term`, whose columns' ids are positions. Nothing if that is not certain.
  std::optional<std::string> translate(const sql::Expr& term) const;

  bool can_be_key(size_t position) const;
  /// TRUE for every row that has one of the keys, which are records of those columns, and perhaps for a few more.
  /// Nothing if no row can have any. With `as_bytes`, PostgreSQL takes it in any encoding, but uses no index of text.
  std::optional<std::string> among(std::span<const size_t> positions, std::span<const Cell> keys, bool as_bytes) const;

 private:
  /// How the server compares a column's values.
  enum class Order : uint8_t {
    unknown,
    ours,
    /// As we do under the collation "C".
    collated,
    /// Equal by us is equal to the server, and no more is known.
    loose,
  };

  Order order_of(size_t position) const;
  std::optional<size_t> compared_column(const sql::Expr& operand) const;
  std::optional<std::string> literal(size_t position, const sql::Type& type, const Cell& value) const;
  std::optional<std::string> comparison(const sql::Expr& term) const;
  std::optional<std::string> connective(const sql::Expr& term) const;
  std::string name(size_t position) const;

  DatabaseKind kind_;
  sql::Columns columns_;
  std::vector<database::Column> sources_;
  bool is_unicode_;
};

}  // namespace millrace::database_table
