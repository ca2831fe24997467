#pragma once

#include <millrace/engine/sql/optimize/terms.hpp>
#include <millrace/engine/sql/plan/rel.hpp>

// Tools for taking plans apart and putting them together. Columns go by id, so a rewritten operation may give more
// columns than it did, and in another order: with_inputs() puts that right for a Union, and optimize() for the result.

namespace millrace::sql {

/// Calls `on_expression` for each expression that is not null, `on_used` for each column of the input that the
/// operation names outside expressions, and `on_given` for each column that it defines.
void visit_parts(Operation& operation, FunctionRef<void(ExprPtr&)> on_expression, FunctionRef<void(Attribute&)> on_used,
                 FunctionRef<void(Attribute&)> on_given);
Operation map_expressions(Operation operation, FunctionRef<ExprPtr(const ExprPtr&)> map);
bool any_expression(const Operation& operation, FunctionRef<bool(const Expr&)> test);

/// The same operation on other inputs, which give at least the columns that it uses.
RelPtr with_inputs(const RelPtr& rel, std::vector<RelPtr> inputs);
RelPtr map_inputs(const RelPtr& rel, FunctionRef<RelPtr(const RelPtr&)> map);
/// Rewrites every operation, each after its inputs.
RelPtr rewrite_upwards(const RelPtr& plan, FunctionRef<RelPtr(const RelPtr&)> rewrite);
bool any_operation(const Rel& plan, FunctionRef<bool(const Rel&)> test);

/// The same plan with new ids for all the columns that it defines.
RelPtr fresh_copy(const RelPtr& plan);

RelPtr filter_by(RelPtr input, const Exprs& terms);
void add_to(Project& project, const Attribute& column, ExprPtr value);
/// The input's columns, and then those of `more`.
RelPtr extend(const RelPtr& input, const Project& more);
/// A Project that gives `columns`: those that are in `values` from there, and the others from the input.
RelPtr compute(RelPtr input, const Attributes& columns, const Replacements& values);
/// The values of its columns, less those that it passes on under their own ids.
Replacements definitions(const Project& project);
/// Whether it is a Project that gives its input's columns in their order, under any ids.
bool only_renames(const Rel& rel);
/// Whether an outer join of this kind keeps the rows of that input, 0 or 1, that have no match.
inline bool keeps_unmatched(JoinKind kind, size_t side) {
  return kind == JoinKind::full || kind == (side == 0 ? JoinKind::left : JoinKind::right);
}
/// The window of a Windows, or of an Aggregate that has one. Otherwise null.
const WindowSpec* window_of(const Rel& rel);
/// Whether it gives one row whatever its input.
inline bool is_scalar(const Aggregate& aggregate) { return aggregate.keys.empty() && !aggregate.window; }

}  // namespace millrace::sql
