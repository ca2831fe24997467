#pragma once

#include <millrace/engine/sql/data/type.hpp>
#include <millrace/engine/sql/syntax/source.hpp>

#include <deque>
#include <optional>

// Statements as they are written. A Tree owns all their nodes, so no depth of nesting makes its destructor recurse.
// `at` is always the offset in the source that an error points to.

namespace millrace::sql::syntax {

struct Name {
  std::string text;
  size_t at = 0;
};
using Names = std::vector<Name>;

struct Query;
struct Term;
using Terms = std::vector<const Term*>;

struct OrderItem {
  const Term* value = nullptr;
  bool is_descending = false;
  bool nulls_first = false;
};
using Order = std::vector<OrderItem>;

struct Bound {
  /// In the order of FrameBound::Kind.
  enum class Kind : uint8_t { unbounded_preceding, preceding, current_row, following, unbounded_following };
  Kind kind = Kind::current_row;
  const Term* offset = nullptr;
};

struct FrameClause {
  size_t at = 0;
  bool counts_rows = false;
  Bound from;
  Bound to;
};

/// What follows OVER, or a WINDOW's AS.
struct OverClause {
  std::optional<Name> base;
  Terms partition;
  Order order;
  std::optional<FrameClause> frame;
};

/// What only an aggregate or a window function takes.
struct Modifiers {
  bool is_distinct = false;
  bool ignores_nulls = false;
  Order order;
  const Term* filter = nullptr;
  std::optional<OverClause> over;
};

/// An expression.
struct Term {
  enum class Kind : uint8_t {
    // Literals, in `text`.
    null,
    boolean,
    number,
    string,
    bytes,
    /// Such as DATE '2024-01-31', with `type`.
    typed,
    /// With its units, if any, in `path`. Without `text`, the one argument counts them.
    interval,

    parameter,
    /// `path`, such as table.column.field.
    column,
    /// `text` of the one argument.
    field,
    /// Syntax that is a call of the built-in function `text`.
    operation,
    /// A call of `text`, in upper case, as the user typed it.
    function,
    cast,
    try_cast,
    /// The value and its two bounds.
    between,
    /// The operand, then the arguments of a CASE.
    case_of,

    // These have a `query`.
    scalar,
    exists,
    /// The one argument, compared by `text` with each row.
    any,
  };

  Kind kind = Kind::null;
  size_t at = 0;
  std::string text;
  Terms args;
  Names path;
  Type type;
  const Query* query = nullptr;
  Modifiers* modifiers = nullptr;

  bool is_operation(std::string_view name) const { return kind == Kind::operation && text == name; }
  bool is_function(std::string_view name) const { return kind == Kind::function && text == name; }
};

struct Relation;

struct JoinClause {
  /// The first four are in the order of JoinKind.
  enum class Kind : uint8_t { inner, left, right, full, comma };
  Kind kind = Kind::inner;
  size_t at = 0;
  const Relation* right = nullptr;
  bool is_natural = false;
  const Term* on = nullptr;
  Names shared;
};

/// Something in FROM.
struct Relation {
  enum class Kind : uint8_t {
    table,
    location,
    query,
    /// `input`, joined with each of `joins` in turn.
    joined,
    /// Of the one argument.
    unnest,
    /// The function `name` of `input`, `time`, `keys` and the intervals in `args`.
    windows,
  };

  Kind kind = Kind::table;
  /// Its position is always set.
  Name name;
  const Query* query = nullptr;
  const Relation* input = nullptr;
  std::vector<JoinClause> joins;
  Terms args;
  Name time;
  Names keys;
  bool is_lateral = false;
  bool has_ordinality = false;
  /// FOR SYSTEM_TIME AS OF.
  const Term* as_of = nullptr;
  std::optional<Name> alias;
  Names column_aliases;
};

struct SelectItem {
  /// Of a star: what stands before it, or null.
  const Term* value = nullptr;
  Span span;
  std::optional<Name> alias;
  bool is_star = false;
  Names excluded;
};

struct NamedWindow {
  Name name;
  OverClause clause;
};

struct Select {
  bool is_distinct = false;
  std::vector<SelectItem> items;
  const Relation* from = nullptr;
  const Term* where = nullptr;
  /// ROLLUP, CUBE and GROUPING SETS are functions here, and a list in parentheses is a ROW.
  Terms group;
  bool groups_by_all = false;
  const Term* having = nullptr;
  std::vector<NamedWindow> windows;
  const Term* qualify = nullptr;
};

/// A view, or a query that WITH names.
struct NamedQuery {
  Name name;
  Names columns;
  const Query* query = nullptr;
};

struct Query {
  enum class Kind : uint8_t {
    select,
    values,
    /// The one operand, in parentheses.
    nested,
    // Two operands or more, from left to right.
    unite,
    intersect,
    except,
  };

  Kind kind = Kind::select;
  size_t at = 0;
  std::vector<NamedQuery> with;
  Select select;
  /// Each is a ROW, or the one value of its row.
  Terms rows;
  std::vector<const Query*> operands;
  bool keeps_duplicates = false;
  Order order;
  const Term* limit = nullptr;
  const Term* offset = nullptr;
};

struct ColumnClause {
  Name name;
  Type type;
  bool is_required = false;
  const Term* computed = nullptr;
};

struct TableClauses {
  std::vector<ColumnClause> columns;
  Names primary_key;
  Name time;
  /// Null without WATERMARK FOR `time`.
  const Term* watermark = nullptr;
  std::optional<Name> type;
  std::string location;
  std::string properties;
};

struct Statement {
  enum class Kind : uint8_t { query, insert, create_table, create_view, drop_table, drop_view, describe, show_tables };

  Kind kind = Kind::query;
  size_t at = 0;
  bool is_explained = false;
  /// IF EXISTS, or IF NOT EXISTS.
  bool is_conditional = false;
  bool replaces = false;
  /// What is created or dropped, the columns that it or an INSERT lists, and the query.
  NamedQuery subject;
  /// Of an INSERT: a table or a location.
  const Relation* target = nullptr;
  TableClauses table;
};

struct Tree {
  /// Throws SqlError.
  Tree(std::string text, std::string origin);
  Tree(const Tree&) = delete;
  Tree& operator=(const Tree&) = delete;

  Source source;
  std::vector<Statement> statements;

  std::deque<Term> terms;
  std::deque<Modifiers> modifiers;
  std::deque<Relation> relations;
  std::deque<Query> queries;
};

}  // namespace millrace::sql::syntax
