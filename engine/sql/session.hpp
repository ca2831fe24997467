#pragma once

#include <millrace/engine/sql/plan/rel.hpp>
#include <millrace/engine/sql/settings.hpp>

#include <map>

namespace millrace::sql {

/// A mistake in SQL. Its text is `origin:line:column: cause`, then that line, then a caret under the place.
class SqlError : public GraphError {
 public:
  using GraphError::GraphError;
};

/// Parsed statements.
class Script {
 public:
  /// `origin` is a file's name, or the like. Throws SqlError.
  Script(std::string text, std::string origin);

  size_t size() const;
  /// Whether a statement gives rows to the caller, as all but CREATE, DROP and INSERT do.
  bool gives_rows(size_t statement) const;
  /// For a prompt: whether `text` ends with a semicolon that is outside quotes and comments.
  static bool is_complete(std::string_view text);

 private:
  friend class Session;
  struct Parsed;
  std::shared_ptr<const Parsed> parsed_;
};

/// A statement that gives or writes rows. EXPLAIN, DESCRIBE and SHOW are queries too.
struct Query {
  /// Optimised. It has no column of an interval type or of NULL's.
  RelPtr plan;
  /// The plan's columns under the names that the user sees, which all differ.
  Columns columns;
  /// Of an INSERT INTO. The plan gives that table's columns, if it has any.
  TablePtr target;
  /// One VARCHAR column, whose rows are lines to be shown as they are.
  bool is_report = false;
};

/// What statements can name, besides what they create.
struct Catalog {
  std::vector<TableType> table_types;
  std::map<std::string, TablePtr> tables;
  /// By name in upper case. Each makes a call of its arguments, or throws GraphError. They hide built-in ones.
  std::map<std::string, std::function<ExprPtr(Exprs)>> functions;
  std::map<std::string, std::function<AggregateCall(Exprs)>> aggregates;
  /// Constants for `:name` or `@name`, and under "1", "2" and so on for each `?` in turn.
  std::map<std::string, ExprPtr> parameters;
};

/// Binds statements one after another, and keeps the tables and views that they create. One thread at a time.
class Session {
 public:
  Session(Catalog catalog, Settings settings);
  Session(Session&&) noexcept;
  ~Session();

  const Settings& settings() const;
  /// Carries out a CREATE or DROP and gives nothing, or plans a query for the pipeline of `builder`. It adds nothing to
  /// the graph. Each table that a query names is opened once. Throws SqlError.
  std::optional<Query> prepare(const Script& script, size_t statement, GraphBuilder& builder);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace millrace::sql
