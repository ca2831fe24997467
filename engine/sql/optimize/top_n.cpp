#include <millrace/engine/sql/optimize/passes.hpp>

#include <algorithm>

namespace millrace::sql {

namespace {

/// The row numbers that a term lets pass.
struct Numbers {
  int64_t least = 1;
  int64_t most = INT64_MAX;
};

std::optional<Numbers> numbers_of(const Expr& term, ColumnId number) {
  if (term.args.size() != 2) return std::nullopt;
  const bool is_reversed = term.args[0]->is_constant();
  const Expr& column = *term.args[is_reversed ? 1 : 0];
  const Expr& bound = *term.args[is_reversed ? 0 : 1];
  if (!column.is_column() || column.column.id != number || !bound.is_constant() || !bound.type.is_integer()) {
    return std::nullopt;
  }
  const int64_t value = std::max<int64_t>(bound.value.cell().integer(), 0);
  if (term.is_call("=")) return Numbers{value, value};
  if (term.is_call(is_reversed ? ">=" : "<=")) return Numbers{.most = value};
  if (term.is_call(is_reversed ? ">" : "<")) return Numbers{.most = value - 1};
  if (term.is_call(is_reversed ? "<=" : ">=")) return Numbers{.least = value};
  return std::nullopt;
}

RelPtr to_top_n(const RelPtr& rel) {
  const auto* over = rel->as<Filter>() ? rel->inputs[0]->as<Over>() : nullptr;
  if (!over || over->calls.size() != 1 || over->calls[0].kind != OverCall::Kind::row_number) return rel;
  const Attribute& number = over->calls[0].call.result;
  int64_t limit = INT64_MAX;
  Exprs terms = conjuncts(rel->as<Filter>()->condition);
  take_terms(terms, [&](const ExprPtr& term) {
    const std::optional<Numbers> numbers = numbers_of(*term, number.id);
    if (numbers) limit = std::min(limit, numbers->most);
    return numbers && numbers->least <= 1 && numbers->most >= 1;
  });
  if (limit == INT64_MAX) return rel;

  TopN top{over->partition, over->order, static_cast<uint64_t>(std::max<int64_t>(limit, 1))};
  Project first;
  if (top.limit == 1) {
    add_to(first, number, bigint_constant(1));
  } else {
    top.number = number;
  }
  return filter_by(extend(make_rel(std::move(top), rel->inputs[0]->inputs), first), terms);
}

}  // namespace

RelPtr find_top_n(const RelPtr& plan) {
  return rewrite_upwards(plan, [](const RelPtr& rel) { return to_top_n(rel); });
}

}  // namespace millrace::sql
