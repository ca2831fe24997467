#include <millrace/engine/base/error.hpp>
#include <millrace/engine/sql/optimize/correlation.hpp>
#include <millrace/engine/sql/optimize/passes.hpp>

#include <algorithm>

namespace millrace::sql {

namespace {

constexpr size_t kMaxCopiedOperations = 10'000;

RelPtr decorrelate_join(const RelPtr& rel, size_t& copied) {
  if (!rel->as<Join>() || !rel->as<Join>()->is_lateral) return rel;
  const Correlation correlation(*rel, copied);
  if (correlation.columns().empty()) {
    Join join = *rel->as<Join>();
    join.is_lateral = false;
    return make_rel(std::move(join), rel->inputs);
  }
  const RelPtr cheap = pull_up_correlation(*rel, correlation);
  return cheap ? cheap : join_with_domain(*rel, correlation);
}

}  // namespace

Correlation::Correlation(const Rel& lateral_join, size_t& copied) : outer_(lateral_join.inputs[0]), copied_(copied) {
  const Attributes& outer = outer_->columns;
  search(*lateral_join.inputs[1], ids_of(outer));
  ColumnSet unlisted = ids_;
  for (const Attribute& column : outer) {
    if (unlisted.erase(column.id) > 0) columns_.push_back(column);
  }
}

RelPtr Correlation::copy(const RelPtr& part) const {
  if (any_operation(*part, [&](const Rel& /*rel*/) { return ++copied_ > kMaxCopiedOperations; })) {
    throw GraphError("the correlated subqueries of this statement repeat more than " +
                     std::to_string(kMaxCopiedOperations) + " operations; write some of them as joins");
  }
  return fresh_copy(part);
}

bool Correlation::search(const Rel& rel, const ColumnSet& outer) {
  bool found = false;
  for (const RelPtr& input : rel.inputs) found = search(*input, outer) || found;
  map_expressions(rel.operation, [&](const ExprPtr& expr) {
    for_each_column(*expr, [&](const Attribute& column) {
      if (!outer.contains(column.id)) return;
      ids_.insert(column.id);
      found = true;
    });
    return expr;
  });
  if (found) parts_.insert(&rel);
  return found;
}

RelPtr limit_each(const RelPtr& input, const Sort& sort, const Attributes& partition) {
  const Attribute number = Attribute::make("row_number", TypeId::bigint);
  const auto compare_with = [&](std::string_view comparison, Int128 bound) {
    return call(comparison,
                {reference(number), bigint_constant(static_cast<int64_t>(std::min<Int128>(bound, INT64_MAX)))});
  };
  Exprs terms;
  if (sort.offset > 0) terms.push_back(compare_with(">", sort.offset));
  if (sort.limit) terms.push_back(compare_with("<=", Int128{sort.offset} + *sort.limit));
  const OverCall numbering{.kind = OverCall::Kind::row_number, .call = {.result = number}};
  return filter_by(make_rel(Over{partition, sort.keys, {numbering}}, {input}), terms);
}

bool only_sorts(const Rel& rel) {
  const auto* const sort = rel.as<Sort>();
  return sort != nullptr && !sort->limit && sort->offset == 0;
}

Attribute add_match_column(RelPtr& rel) { return add_column(rel, boolean_constant(true), "matched"); }

RelPtr aggregate_or_empty(Aggregate aggregate, const RelPtr& input, Replacements& results) {
  std::vector<std::pair<ColumnId, Exprs>> choices;
  for (AggregateCall& call : aggregate.calls) {
    const ExprPtr empty = simplify(empty_result(call));
    const Attribute old = std::exchange(call.result, Attribute::make(call.result.name, call.result.type));
    results[old.id] = reference(call.result);
    if (empty->is_constant() && empty->value.cell().is_null()) continue;
    choices.emplace_back(old.id, Exprs{reference(call.result), empty});
  }
  RelPtr rel = make_rel(std::move(aggregate), {input});
  if (choices.empty()) return rel;
  const ExprPtr matched = reference(add_match_column(rel));
  for (const auto& [id, values] : choices) results[id] = call("CASE", {matched, values[0], values[1]});
  return rel;
}

RelPtr decorrelate(const RelPtr& plan) {
  size_t copied = 0;
  return rewrite_upwards(plan, [&](const RelPtr& rel) { return decorrelate_join(rel, copied); });
}

}  // namespace millrace::sql
