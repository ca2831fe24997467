#include <millrace/engine/sql/optimize/passes.hpp>

namespace millrace::sql {

namespace {

/// Narrows the scan's table by the terms that it takes, and gives what is left of the condition.
ExprPtr hand_over(const ExprPtr& condition, Scan& scan) {
  const ColumnSet own = ids_of(scan.columns);
  Exprs terms = conjuncts(condition);
  const Exprs taken = take_terms(terms, [&](const ExprPtr& term) {
    if (!is_within(*term, own) || !is_safe(*term)) return false;
    const ExprPtr by_position = substitute(term, [&](const ExprPtr& part) -> ExprPtr {
      if (!part->is_column()) return nullptr;
      const size_t position = scan.wanted[position_of(scan.columns, part->column.id)].position;
      return reference({scan.table->columns()[position], position});
    });
    const TablePtr narrowed = scan.table->where(*by_position);
    if (narrowed) scan.table = narrowed;
    return narrowed != nullptr;
  });
  return taken.empty() ? condition : conjunction(std::move(terms));
}

}  // namespace

RelPtr hand_over_filters(const RelPtr& plan) {
  return rewrite_upwards(plan, [](const RelPtr& rel) {
    if (rel->as<Lookup>() != nullptr) {
      Lookup lookup = *rel->as<Lookup>();
      lookup.condition = hand_over(lookup.condition, lookup.scan);
      return make_rel(std::move(lookup), rel->inputs);
    }
    if (rel->as<Filter>() == nullptr || rel->inputs[0]->as<Scan>() == nullptr) return rel;
    Scan scan = *rel->inputs[0]->as<Scan>();
    const ExprPtr rest = hand_over(rel->as<Filter>()->condition, scan);
    return rest == rel->as<Filter>()->condition ? rel : filter(make_rel(std::move(scan)), rest);
  });
}

}  // namespace millrace::sql
