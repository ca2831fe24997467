#pragma once

#include <millrace/engine/sql/bind/grouping.hpp>
#include <millrace/engine/sql/bind/names.hpp>
#include <millrace/engine/sql/syntax/tree.hpp>

#include <unordered_map>

namespace millrace::sql::bind {

/// A plan, and the names by which a query reaches its columns.
struct Rows {
  RelPtr rel;
  Visibles names;
};

/// Adds a column that an expression needs, such as a subquery's result, to the rows for which it is evaluated.
struct Attachment {
  /// What it needs of those rows.
  Attributes uses;
  Attribute result;
  std::function<RelPtr(RelPtr)> apply;
};
using Attachments = std::vector<Attachment>;

/// An item of a SELECT, with its stars written out.
struct Item {
  std::string name;
  size_t at = 0;
  /// Null for part of a star, whose value is known from the start.
  const syntax::Term* term = nullptr;
  ExprPtr value;
  bool has_alias = false;
  /// Of the GROUP BY that names it.
  std::optional<size_t> key;
};
using Items = std::vector<Item>;

/// What the clauses after GROUP BY share.
struct Groups {
  explicit Groups(Attributes input) : grouping(std::move(input)) {}

  Grouping grouping;
  /// For the keys, and the aggregates' arguments.
  Attachments before;
  /// Where each column was last named outside an aggregate.
  std::unordered_map<ColumnId, size_t> mentions;
};

/// The window functions of a SELECT.
struct Analytics {
  struct Pass {
    Exprs partition;
    SortValues order;
    std::vector<OverCall> calls;
  };

  std::span<const syntax::NamedWindow> named;
  std::vector<Pass> passes;
  Attributes results;
  /// Those that use the results.
  Attachments after;
};

/// What the expressions of one clause may use. Null members stand for what they may not.
struct Scope {
  /// For messages.
  std::string_view clause;
  std::span<const Visible> names;
  /// That of the expression, or of the left side of the join, which this query is inside.
  Scope* outer = nullptr;
  Attachments* attachments = nullptr;
  Groups* groups = nullptr;
  Analytics* analytics = nullptr;
  /// Items without a value only improve an error.
  const Items* aliases = nullptr;

  /// The columns of this scope that queries inside it have used, once for each use.
  Attributes captured;
  bool used_alias = false;
};

}  // namespace millrace::sql::bind
