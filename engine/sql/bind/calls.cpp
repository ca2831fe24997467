#include <millrace/engine/sql/bind/binder.hpp>
#include <millrace/engine/sql/bind/ordered_aggregate.hpp>
#include <millrace/engine/sql/expr/functions.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace millrace::sql::bind {

namespace {

bool contains(const std::vector<std::string>& names, const std::string& name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

[[noreturn]] void refuse_function(const std::string& name, const Catalog& catalog) {
  std::vector<std::string> known = function_names();
  for (const auto& more :
       {aggregate_names(), keys_of(catalog.functions), keys_of(catalog.aggregates), over_function_names()}) {
    known.insert(known.end(), more.begin(), more.end());
  }
  throw GraphError(unknown(name, known, "function"));
}

bool is_outer(const Attribute& column, const Scope& scope) {
  for (const Scope* outer = scope.outer; outer != nullptr; outer = outer->outer) {
    if (find(outer->captured, column.id)) return true;
  }
  return false;
}

/// The standard makes such an aggregate one of the outer query.
void refuse_outer_aggregate(const AggregateCall& call, const Scope& scope) {
  bool has_outer = false;
  bool has_own = false;
  for (const ExprPtr& arg : call.args) {
    for_each_column(*arg, [&](const Attribute& column) { (is_outer(column, scope) ? has_outer : has_own) = true; });
  }
  if (has_outer && !has_own) {
    throw GraphError("this aggregate takes only columns of the outer query; compute it there, in a subquery in FROM");
  }
}

}  // namespace

bool Binder::is_aggregate(const syntax::Term& term) const {
  if (term.kind != syntax::Term::Kind::function || (term.modifiers != nullptr && term.modifiers->over)) return false;
  return is_aggregate_name(term.text);
}

bool Binder::is_aggregate_name(const std::string& name) const {
  return catalog_.aggregates.contains(name) ||
         (!catalog_.functions.contains(name) && contains(aggregate_names(), name));
}

ExprPtr Binder::function(const syntax::Term& term, Scope& scope) {
  const std::string& name = term.text;
  const bool is_analytic = contains(over_function_names(), name);
  if (term.modifiers != nullptr && term.modifiers->over && (is_analytic || is_aggregate_name(name)))
    return over(term, scope);
  if (is_aggregate(term)) return aggregate(term, scope);
  const auto own = catalog_.functions.find(name);
  if (own == catalog_.functions.end()) {
    if (is_analytic) throw GraphError(name + " needs OVER (...)");
    if (ExprPtr value = group_function(term, scope)) return value;
    if (!contains(function_names(), name)) refuse_function(name, catalog_);
  }
  if (term.modifiers != nullptr)
    throw GraphError(name + " is no aggregate, so it takes no DISTINCT, ORDER BY, FILTER or OVER");
  Exprs args = expressions(term.args, scope);
  return own == catalog_.functions.end() ? call(name, std::move(args)) : own->second(std::move(args));
}

ExprPtr Binder::aggregate(const syntax::Term& term, Scope& scope) {
  if (scope.groups == nullptr) {
    throw GraphError(fmt::format("an aggregate cannot be used in {}{}", scope.clause,
                                 scope.clause == "WHERE" ? "; use HAVING" : ""));
  }
  Scope inside{"an aggregate", scope.names, scope.outer, &scope.groups->before};
  Exprs args = expressions(term.args, inside);
  const SortValues order = term.modifiers == nullptr ? SortValues() : sort_values(term.modifiers->order, inside);
  if (term.text == "PERCENTILE_CONT" && args.size() == 1 && order.size() == 1) {
    args = {order[0].value, order[0].is_descending ? call("-", {bigint_constant(1), args[0]}) : args[0]};
  }
  AggregateCall bound = aggregate_of(term, std::move(args), inside);
  refuse_outer_aggregate(bound, scope);
  Grouping& grouping = scope.groups->grouping;
  if (bound.function->needs_order && !order.empty()) return ordered_aggregate(bound, order, grouping);
  return grouping.add_call(std::move(bound));
}

AggregateCall Binder::aggregate_of(const syntax::Term& term, Exprs args, Scope& scope) {
  const auto own = catalog_.aggregates.find(term.text);
  AggregateCall bound =
      own == catalog_.aggregates.end() ? aggregate_call(term.text, std::move(args)) : own->second(std::move(args));
  Limits::check(bound.result.type);
  if (term.modifiers == nullptr) return bound;
  bound.is_distinct = bound.is_distinct || term.modifiers->is_distinct;
  if (term.modifiers->is_distinct) bound.result.name = to_string(bound);
  Exprs tests = conjuncts(bound.filter);
  if (term.modifiers->filter != nullptr) {
    const std::string_view clause = std::exchange(scope.clause, "FILTER");
    tests.insert(tests.begin(), condition(term.modifiers->filter, scope));
    scope.clause = clause;
  }
  if (term.modifiers->ignores_nulls && !bound.args.empty()) tests.push_back(call("IS NOT NULL", {bound.args[0]}));
  bound.filter = conjunction(std::move(tests));
  return bound;
}

SortValues Binder::sort_values(const syntax::Order& order, Scope& scope) {
  Limits::check_width(order.size());
  SortValues values;
  values.reserve(order.size());
  for (const syntax::OrderItem& item : order) {
    values.push_back({settle(expression(*item.value, scope), scope), item.is_descending, item.nulls_first});
  }
  return values;
}

}  // namespace millrace::sql::bind
