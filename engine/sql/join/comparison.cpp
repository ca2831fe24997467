#include <millrace/engine/sql/expr/functions.hpp>
#include <millrace/engine/sql/join/join_plan.hpp>

#include <algorithm>

namespace millrace::sql {

namespace {

ExprPtr disjunction(Exprs terms) { return terms.size() == 1 ? terms[0] : call("OR", std::move(terms)); }

bool is_comparison(const Expr& term) {
  constexpr std::array kNames{"=", "<>", "<", "<=", ">", ">="};
  return std::any_of(kNames.begin(), kNames.end(), [&](const char* name) { return term.is_call(name); }) &&
         term.args[0]->type.storage() != Storage::items;
}

/// Conditions of which one is TRUE when the comparison is NULL. Each leaves out most rows of a side where it can.
Exprs ways_to_be_null(const Rel& rel, const ExprPtr& comparison) {
  const ExprPtr is_null = call("IS NULL", {comparison});
  const Exprs terms = conjuncts(comparison);
  if (terms.empty()) return {is_null};
  std::array<Exprs, 2> null_args;
  for (const ExprPtr& term : terms) {
    const std::optional<Opposed> opposed = is_comparison(*term) ? opposed_args(*term, rel) : std::nullopt;
    if (!opposed) return {is_null};
    for (const Side side : kSides) null_args[side].push_back(call("IS NULL", {opposed->args[side]}));
  }
  Exprs ways;
  for (const Exprs& some : null_args) {
    ways.push_back(terms.size() == 1 ? some[0] : conjunction({disjunction(some), is_null}));
  }
  return ways;
}

}  // namespace

MarkSteps split_comparison(const Rel& rel) {
  const Join& join = *rel.as<Join>();
  MarkSteps steps;
  const auto add_join = [&](const ExprPtr& term) {
    Exprs terms = conjuncts(join.condition);
    terms.push_back(term);
    const Attribute mark = Attribute::make(join.mark.name, TypeId::boolean);
    const RelPtr left = steps.joins.empty() ? rel.inputs[kLeft] : steps.joins.back();
    steps.joins.push_back(
        make_rel(Join{.kind = JoinKind::mark, .condition = conjunction(std::move(terms)), .mark = mark},
                 {left, rel.inputs[kRight]}));
    return reference(mark);
  };
  const ExprPtr is_true = add_join(join.comparison);
  Exprs unknown;
  for (const ExprPtr& way : ways_to_be_null(rel, join.comparison)) unknown.push_back(add_join(way));

  steps.project.columns = rel.columns;
  for (const Attribute& column : rel.inputs[kLeft]->columns) steps.project.values.push_back(reference(column));
  steps.project.values.push_back(
      call("OR", {is_true, call("AND", {disjunction(std::move(unknown)), null_constant(TypeId::boolean)})}));
  return steps;
}

}  // namespace millrace::sql
