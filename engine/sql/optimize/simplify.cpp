#include <millrace/engine/base/error.hpp>
#include <millrace/engine/sql/expr/evaluator.hpp>
#include <millrace/engine/sql/optimize/passes.hpp>

#include <algorithm>
#include <array>

namespace millrace::sql {

namespace {

bool is_boolean(const Expr& expr, bool value) {
  return expr.is_constant() && !expr.value.cell().is_null() && expr.value.cell().is_true() == value;
}

ExprPtr with_args(const ExprPtr& expr, Exprs args) {
  if (args == expr->args) return expr;
  return std::make_shared<const Expr>(
      Expr{.kind = Expr::Kind::call, .type = expr->type, .function = expr->function, .args = std::move(args)});
}

/// An AND or an OR of simple terms. `neutral` is TRUE for AND.
ExprPtr connect(bool neutral, const Exprs& terms) {
  const std::string_view name = neutral ? "AND" : "OR";
  Exprs flat;
  for (const ExprPtr& term : terms) {
    if (is_boolean(*term, !neutral)) return term;
    if (!is_boolean(*term, neutral)) append(flat, term->is_call(name) ? term->args : Exprs{term});
  }
  flat = distinct_terms(flat);
  if (flat.empty()) return boolean_constant(neutral);
  return flat.size() == 1 ? flat[0] : call(name, std::move(flat));
}

/// (a AND b) OR (a AND c) is a AND (b OR c).
ExprPtr factor(const ExprPtr& either) {
  if (!either->is_call("OR")) return either;
  const auto has = [](const Exprs& terms, const ExprPtr& term) {
    return std::ranges::any_of(terms, [&](const ExprPtr& other) { return same(*term, *other); });
  };
  Exprs common = conjuncts(either->args[0]);
  for (const ExprPtr& branch : either->args) {
    const Exprs terms = conjuncts(branch);
    std::erase_if(common, [&](const ExprPtr& term) { return !is_safe(*term) || !has(terms, term); });
    if (common.empty()) return either;
  }
  Exprs branches;
  for (const ExprPtr& branch : either->args) {
    Exprs terms = conjuncts(branch);
    std::erase_if(terms, [&](const ExprPtr& term) { return has(common, term); });
    branches.push_back(connect(true, terms));
  }
  common.push_back(connect(false, branches));
  return connect(true, common);
}

ExprPtr simplify_not(const ExprPtr& expr) {
  static constexpr std::array<std::array<std::string_view, 2>, 5> kOpposites{
      {{"=", "<>"},
       {"IS NULL", "IS NOT NULL"},
       {"IS TRUE", "IS NOT TRUE"},
       {"IS FALSE", "IS NOT FALSE"},
       {"IS DISTINCT FROM", "IS NOT DISTINCT FROM"}}};
  const Expr& negated = *expr->args[0];
  if (negated.is_call("NOT")) return negated.args[0];
  for (const auto& [one, other] : kOpposites) {
    if (negated.is_call(one)) return call(other, negated.args);
    if (negated.is_call(other)) return call(one, negated.args);
  }
  return expr;
}

ExprPtr simplify_case(const ExprPtr& expr) {
  Exprs args;
  ExprPtr otherwise = expr->args.back();
  for (size_t i = 0; i + 1 < expr->args.size(); i += 2) {
    if (is_boolean(*expr->args[i], true)) {
      otherwise = expr->args[i + 1];
      break;
    }
    if (!expr->args[i]->is_constant()) append(args, {expr->args[i], expr->args[i + 1]});
  }
  if (args.empty()) return otherwise;
  args.push_back(otherwise);
  return with_args(expr, std::move(args));
}

ExprPtr fold(const ExprPtr& expr) {
  try {
    return constant(expr->type, evaluate_constant(expr).cell());
  } catch (const BadRecord&) {
    return expr;
  }
}

/// Its arguments are simple already.
ExprPtr simplify_call(const ExprPtr& expr) {
  const Exprs& args = expr->args;
  const auto is_null = [](const ExprPtr& arg) { return arg->is_constant() && arg->value.cell().is_null(); };
  if (expr->function->is_strict && std::ranges::any_of(args, is_null)) return null_constant(expr->type);
  if (expr->function->is_deterministic && std::ranges::all_of(args, &Expr::is_constant)) return fold(expr);
  if (expr->is_call("AND")) return connect(true, args);
  if (expr->is_call("OR")) return factor(connect(false, args));
  if (expr->is_call("NOT")) return simplify_not(expr);
  if (expr->is_call("CASE")) return simplify_case(expr);
  if (expr->is_call("FIELD") && args[0]->is_call("ROW")) return args[0]->args[field_position(*expr)];
  return expr;
}

}  // namespace

ExprPtr simplify(const ExprPtr& expr) {
  if (expr->kind != Expr::Kind::call) return expr;
  Exprs args;
  args.reserve(expr->args.size());
  for (const ExprPtr& arg : expr->args) args.push_back(simplify(arg));
  const ExprPtr rebuilt = with_args(expr, std::move(args));
  ExprPtr simple = simplify_call(rebuilt);
  return simple->type == expr->type ? simple : rebuilt;
}

RelPtr simplify_expressions(const RelPtr& plan) {
  return rewrite_upwards(plan, [](const RelPtr& rel) {
    bool has_changed = false;
    Operation operation = map_expressions(rel->operation, [&](const ExprPtr& expr) {
      ExprPtr simple = simplify(expr);
      has_changed = has_changed || simple != expr;
      return simple;
    });
    return has_changed ? make_rel(std::move(operation), rel->inputs) : rel;
  });
}

}  // namespace millrace::sql
