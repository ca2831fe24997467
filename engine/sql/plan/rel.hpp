#pragma once

#include <millrace/engine/sql/aggregate/aggregator.hpp>
#include <millrace/engine/sql/catalog/table.hpp>

#include <variant>

// The logical plan: a tree of operations on tables. Expressions refer to columns by id. A column keeps its id for as
// long as it is passed on, NULL-padding by an outer join included, and no id is made in two places of a tree.

namespace millrace::sql {

struct Scan {
  TablePtr table;
  std::vector<Wanted> wanted;
  /// One for each of `wanted`.
  Attributes columns;
};

struct Values {
  Attributes columns;
  /// Expressions without columns.
  std::vector<Exprs> rows;
};

struct Filter {
  ExprPtr condition;
};

/// A column that is only passed on may keep its id.
struct Project {
  Attributes columns;
  Exprs values;
};

/// WATERMARK FOR: makes `time` the event time of endless input. It does nothing to finite input.
struct Watermark {
  Attribute time;
  Duration max_delay{};
};

struct WindowSpec {
  /// Fixed, sliding or sessions.
  WindowFn fn;
  /// A TIMESTAMP of the input.
  Attribute time;
  /// New TIMESTAMP columns.
  Attribute start;
  Attribute end;
};

/// TUMBLE, HOP or SESSION as a table function: the input's columns, start and end, once for each window of a row.
struct Windows {
  WindowSpec window;
  Attributes session_keys;
};

/// Gives its keys, its calls' results and, with a window, that window's start and end. Without keys or a window it
/// gives one row even for no input.
struct Aggregate {
  /// Columns of the input.
  Attributes keys;
  std::vector<AggregateCall> calls;
  std::optional<WindowSpec> window;
};

enum class JoinKind : uint8_t {
  // These give the left columns, then the right ones.
  inner,
  left,
  right,
  full,
  // These give each left row at most once, and no right column: those that match, and those that do not.
  semi,
  anti,
  /// Each left row once, and `mark`: whether it matches.
  mark,
};

/// On finite input, the right side is the one that is held in memory.
struct Join {
  JoinKind kind = JoinKind::inner;
  /// A pair matches if this is TRUE. Null is TRUE.
  ExprPtr condition;
  /// For a mark join that stands for IN or ANY: the comparison, which pairs that match must pass too. If none does
  /// and it is NULL for some, the mark is NULL.
  ExprPtr comparison;
  Attribute mark;
  /// The right side mentions columns of the left, as a correlated subquery does. optimize() leaves no such join.
  bool is_lateral = false;
};

/// UNION ALL. Each input has the types of `columns`, in that order.
struct Union {
  Attributes columns;
};

/// Gives the input's columns and these, once for each item of an array or entry of a map.
struct Unnest {
  ExprPtr collection;
  /// The item; the fields of an item that is a ROW, if there are several; or the key and the value.
  Attributes columns;
  /// A BIGINT, from 1.
  std::optional<Attribute> ordinality;
  /// A row without items is given once, with NULLs.
  bool is_outer = false;
};

struct SortKey {
  Attribute column;
  bool is_descending = false;
  bool nulls_first = false;
};
using SortKeys = std::vector<SortKey>;

/// ORDER BY, LIMIT and OFFSET, any of which may be missing. Only Project and Filter keep the order.
struct Sort {
  SortKeys keys;
  std::optional<uint64_t> limit;
  uint64_t offset = 0;
};

struct FrameBound {
  enum class Kind : uint8_t { unbounded_preceding, preceding, current_row, following, unbounded_following };
  Kind kind = Kind::current_row;
  /// A constant: a BIGINT for ROWS; for RANGE, what can be added to the one sort key.
  ExprPtr offset;
};

struct Frame {
  bool counts_rows = false;
  FrameBound from{FrameBound::Kind::unbounded_preceding};
  FrameBound to;
};

struct OverCall {
  enum class Kind : uint8_t {
    aggregate,
    row_number,
    rank,
    dense_rank,
    percent_rank,
    cume_dist,
    ntile,
    /// These two always have three arguments: the value, a BIGINT offset and the default.
    lag,
    lead,
    first_value,
    last_value,
    nth_value,
  };
  Kind kind = Kind::aggregate;
  /// Only an aggregate has a function. The others have just their arguments and their result here.
  AggregateCall call;
  Frame frame;
  bool ignores_nulls = false;
};

/// Gives the input's columns and its calls' results.
struct Over {
  Attributes partition;
  SortKeys order;
  std::vector<OverCall> calls;
};

/// The rows of each partition whose ROW_NUMBER is at most `limit`, and that number if it is asked for.
struct TopN {
  Attributes partition;
  SortKeys order;
  uint64_t limit = 1;
  std::optional<Attribute> number;
};

/// A join with a table that is asked for its rows by key, as they are then. Gives the input's columns and the scan's.
struct Lookup {
  Scan scan;
  /// Columns of the scan, and for each the value that it must have: an expression of the input, of the same type.
  Attributes keys;
  Exprs values;
  /// What a pair must pass besides. Null is TRUE.
  ExprPtr condition;
  /// A row without a match is given once, with NULLs.
  bool is_outer = false;
};

using Operation = std::variant<Scan, Values, Filter, Project, Watermark, Windows, Aggregate, Join, Union, Unnest, Sort,
                               Over, TopN, Lookup>;

struct Rel;
using RelPtr = std::shared_ptr<const Rel>;

/// It never changes.
struct Rel {
  Operation operation;
  std::vector<RelPtr> inputs;
  /// What it gives, in order.
  Attributes columns;

  template <class T>
  const T* as() const {
    return std::get_if<T>(&operation);
  }
};

RelPtr make_rel(Operation operation, std::vector<RelPtr> inputs = {});
/// `input` itself for a null condition.
RelPtr filter(RelPtr input, ExprPtr condition);
Project passing_on(const Attributes& columns);
/// These columns of the input, in this order; `input` itself if that is what it gives.
RelPtr pick(RelPtr input, const Attributes& columns);
/// A column that holds `value`. Unless that is one of the input's already, it puts a Project on `input` that adds it.
Attribute add_column(RelPtr& input, const ExprPtr& value, std::string name);

}  // namespace millrace::sql
