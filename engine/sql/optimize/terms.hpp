#pragma once

#include <millrace/engine/sql/expr/functions.hpp>

#include <unordered_map>
#include <unordered_set>

// What the optimizer asks about expressions. A *term* is one part of an AND. Terms are evaluated in order, so one that
// can fail is guarded by those before it.

namespace millrace::sql {

using ColumnSet = std::unordered_set<ColumnId>;
/// What to put in the place of columns.
using Replacements = std::unordered_map<ColumnId, ExprPtr>;

ColumnSet ids_of(const Attributes& columns);
bool is_within(const Expr& expr, const ColumnSet& columns);
bool mentions(const Expr& expr, const ColumnSet& columns);
ExprPtr replace_columns(const ExprPtr& expr, const Replacements& replacements);
/// Its nodes, counted as a tree.
size_t size_of(const Expr& expr);

bool can_fail(const Expr& expr);
/// It may be evaluated for any rows, and more than once.
inline bool is_safe(const Expr& expr) { return !can_fail(expr) && is_deterministic(expr); }
/// For a column, or a field of one at any depth: that column. Otherwise null.
const Attribute* root_of_path(const Expr& expr);
/// Of a call of FIELD.
size_t field_position(const Expr& field);
/// Whether it is = or IS NOT DISTINCT FROM, which a join can take as a key.
bool is_equality(const Expr& term);
/// Whether the term cannot be TRUE when all these columns are NULL.
bool rejects_nulls(const Expr& term, const ColumnSet& columns);

/// The first of each that are the same, and all that are not deterministic.
Exprs distinct_terms(const Exprs& terms);
void append(Exprs& terms, const Exprs& more);
/// Removes those for which `wanted` holds, which it asks in order, and gives them.
Exprs take_terms(Exprs& terms, FunctionRef<bool(const ExprPtr&)> wanted);

/// Sets of columns that are equal to each other.
class EqualColumns {
 public:
  /// From those terms that equate two columns.
  explicit EqualColumns(const Exprs& terms);

  /// The set that has this column, in a fixed order. Null if it is in none.
  const Attributes* set_of(ColumnId id) const;

 private:
  std::unordered_map<ColumnId, size_t> set_index_;
  std::vector<Attributes> sets_;
};

/// Folds constants, and takes common terms out of ORs. A constant that has no value is left to fail when a row needs
/// it.
ExprPtr simplify(const ExprPtr& expr);

}  // namespace millrace::sql
