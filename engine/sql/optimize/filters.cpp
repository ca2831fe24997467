#include <millrace/engine/sql/optimize/passes.hpp>

#include <algorithm>
#include <array>

namespace millrace::sql {

namespace {

/// How many nodes a term may grow by when it goes below a Project.
constexpr size_t kMaxGrowth = 256;

/// Whether the place that terms move to has rows, as they see them, that never reach the place they come from.
enum class Rows : uint8_t { same, more };

/// Takes the terms that may move, of those for which `fits` holds.
Exprs take_movable(Exprs& terms, Rows rows, FunctionRef<bool(const ExprPtr&)> fits) {
  bool is_guarded = rows == Rows::same;
  return take_terms(terms, [&](const ExprPtr& term) {
    const bool moves = is_deterministic(*term) && (is_guarded || !can_fail(*term)) && fits(term);
    is_guarded = is_guarded && moves;
    return moves;
  });
}

Exprs take_within(Exprs& terms, Rows rows, const Attributes& columns) {
  if (terms.empty()) return {};
  const ColumnSet ids = ids_of(columns);
  return take_movable(terms, rows, [&](const ExprPtr& term) { return is_within(*term, ids); });
}

Exprs replace_in_terms(const Exprs& terms, const Replacements& values) {
  Exprs replaced;
  for (const ExprPtr& term : terms) {
    const ExprPtr changed = replace_columns(term, values);
    append(replaced, conjuncts(changed == term ? term : simplify(changed)));
  }
  return replaced;
}

/// Whether computing it twice costs next to nothing.
bool is_cheap(const Expr& expr) {
  static constexpr std::array<std::string_view, 16> kOperators{
      "+", "-", "*", "=", "<>", "<", "<=", ">", ">=", "AND", "OR", "NOT", "IS NULL", "IS NOT NULL", "CASE", "COALESCE"};
  if (expr.is_constant() || root_of_path(expr)) return true;
  const bool is_light = expr.is_call("CAST") ? expr.type.is_number() && expr.args[0]->type.is_number()
                                             : std::ranges::count(kOperators, expr.function->name) > 0;
  return is_light && std::ranges::all_of(expr.args, [](const ExprPtr& arg) { return is_cheap(*arg); });
}

Exprs take_through_project(Exprs& terms, const Project& project) {
  if (terms.empty()) return {};
  const Replacements values = definitions(project);
  const auto fits = [&](const ExprPtr& term) {
    bool is_light = true;
    size_t growth = 0;
    for_each_column(*term, [&](const Attribute& column) {
      const auto found = values.find(column.id);
      if (found == values.end() || root_of_path(*found->second)) return;
      is_light = is_light && is_cheap(*found->second);
      growth += size_of(*found->second);
    });
    return is_light && growth <= kMaxGrowth;
  };
  return replace_in_terms(take_movable(terms, Rows::same, fits), values);
}

/// Takes the terms that may go below an operation with one input.
Exprs take_through(Exprs& terms, const Rel& rel) {
  const Attributes& input = rel.inputs[0]->columns;
  if (const auto* project = rel.as<Project>()) return take_through_project(terms, *project);
  if (const auto* over = rel.as<Over>()) return take_within(terms, Rows::same, over->partition);
  if (const auto* top = rel.as<TopN>()) return take_within(terms, Rows::same, top->partition);
  if (rel.as<Unnest>() || rel.as<Lookup>()) return take_within(terms, Rows::more, input);
  if (const auto* aggregate = rel.as<Aggregate>(); aggregate && !is_scalar(*aggregate)) {
    return take_within(terms, aggregate->window ? Rows::more : Rows::same, aggregate->keys);
  }
  if (const auto* windows = rel.as<Windows>()) {
    return take_within(terms, Rows::more, windows->window.fn.is_merging() ? windows->session_keys : input);
  }
  if (const auto* sort = rel.as<Sort>(); sort && !sort->limit && sort->offset == 0) {
    return take_within(terms, Rows::same, input);
  }
  return {};
}

/// For a term that compares one column with constants: that column.
const Attribute* compared_column(const Expr& term) {
  static constexpr std::array<std::string_view, 7> kComparisons{"=", "<>", "<", "<=", ">", ">=", "IN"};
  if (term.kind != Expr::Kind::call || can_fail(term) || std::ranges::count(kComparisons, term.function->name) == 0) {
    return nullptr;
  }
  const Attribute* column = nullptr;
  for (const ExprPtr& arg : term.args) {
    if (arg->is_constant()) continue;
    if (column || !arg->is_column()) return nullptr;
    column = &arg->column;
  }
  return column;
}

/// What an OR says about some columns, if each of its branches says something.
ExprPtr implied_by_or(const Expr& either, const Attributes& columns) {
  Exprs branches;
  for (const ExprPtr& branch : either.args) {
    Exprs terms = conjuncts(branch);
    branches.push_back(conjunction(take_within(terms, Rows::more, columns)));
    if (!branches.back()) return nullptr;
  }
  return simplify(call("OR", std::move(branches)));
}

/// Safe terms about `columns` alone that hold wherever all of `terms` do.
Exprs implied_terms(const Exprs& terms, const Attributes& columns) {
  if (terms.empty()) return {};
  const ColumnSet ids = ids_of(columns);
  const EqualColumns equal(terms);
  Exprs implied;
  for (const ExprPtr& term : terms) {
    if (term->is_call("OR") && !is_within(*term, ids)) append(implied, conjuncts(implied_by_or(*term, columns)));
    const Attribute* column = compared_column(*term);
    const Attributes* others = column && !ids.contains(column->id) ? equal.set_of(column->id) : nullptr;
    if (!others) continue;
    for (const Attribute& other : *others) {
      if (ids.contains(other.id) && other.type == column->type) {
        implied.push_back(replace_columns(term, {{column->id, reference(other)}}));
      }
    }
  }
  return implied;
}

/// An outer join need not make the rows that `terms` would remove.
JoinKind strengthen(JoinKind kind, const Rel& join, const Exprs& terms) {
  if (kind != JoinKind::left && kind != JoinKind::right && kind != JoinKind::full) return kind;
  const auto keeps = [&](size_t side) {
    const ColumnSet padded = ids_of(join.inputs[1 - side]->columns);
    return keeps_unmatched(kind, side) &&
           std::ranges::none_of(terms, [&](const ExprPtr& term) { return rejects_nulls(*term, padded); });
  };
  if (keeps(0)) return keeps(1) ? JoinKind::full : JoinKind::left;
  return keeps(1) ? JoinKind::right : JoinKind::inner;
}

/// A semi or an anti join in the place of a mark join whose mark `terms` test. Null if there is none. It takes the
/// terms that can precede it, since those that can fail could not pass it later.
RelPtr resolve_mark(const Rel& rel, Exprs& terms) {
  Join join = *rel.as<Join>();
  const auto is_mark = [&](const Expr& expr) { return expr.is_column() && expr.column.id == join.mark.id; };
  for (const ExprPtr& term : terms) {
    const auto tests = [&](std::string_view name) { return term->is_call(name) && is_mark(*term->args[0]); };
    const bool is_semi = is_mark(*term) || tests("IS TRUE");
    // With a comparison, a row without a match may have a NULL mark.
    if (!is_semi && (join.comparison || !(tests("NOT") || tests("IS NOT TRUE") || tests("IS FALSE")))) continue;
    Exprs condition = conjuncts(join.condition);
    append(condition, conjuncts(join.comparison));
    const Join resolved{.kind = is_semi ? JoinKind::semi : JoinKind::anti,
                        .condition = conjunction(std::move(condition)),
                        .is_lateral = join.is_lateral};
    const RelPtr left = filter_by(rel.inputs[0], take_within(terms, Rows::same, rel.inputs[0]->columns));
    return extend(make_rel(resolved, {left, rel.inputs[1]}), {{join.mark}, {boolean_constant(is_semi)}});
  }
  return nullptr;
}

RelPtr push(const RelPtr& rel, Exprs terms);

RelPtr push_into_join(const RelPtr& rel, Exprs above) {
  Join join = *rel->as<Join>();
  if (join.kind == JoinKind::mark) {
    if (const RelPtr resolved = resolve_mark(*rel, above)) return push(resolved, std::move(above));
  }
  join.kind = strengthen(join.kind, *rel, above);
  Exprs on = conjuncts(join.condition);
  std::array<Exprs, 2> below;
  const auto columns = [&](size_t side) -> const Attributes& { return rel->inputs[side]->columns; };
  // Rows of this side matter only if they match, so the condition may remove the others early.
  const auto push_condition = [&](size_t side, const Exprs& known) {
    append(below[side], take_within(on, Rows::more, columns(side)));
    append(below[side], implied_terms(known, columns(side)));
  };

  if (join.kind == JoinKind::inner && !join.is_lateral) {
    append(on, std::exchange(above, {}));
    const Exprs known = on;
    push_condition(0, known);
    push_condition(1, known);
  } else if (join.kind != JoinKind::full) {
    const size_t kept = join.kind == JoinKind::right ? 1 : 0;
    const bool keeps_all = keeps_unmatched(join.kind, kept) || join.kind == JoinKind::mark;
    below[kept] = take_within(above, keeps_all ? Rows::same : Rows::more, columns(kept));
    Exprs known = on;
    append(known, below[kept]);
    if (!join.is_lateral) push_condition(1 - kept, known);
    if (join.kind == JoinKind::semi) push_condition(kept, known);
  }
  join.condition = conjunction(distinct_terms(on));
  return filter_by(make_rel(std::move(join), {push(rel->inputs[0], below[0]), push(rel->inputs[1], below[1])}), above);
}

RelPtr push_into_union(const RelPtr& rel, Exprs above) {
  const Exprs moved = take_within(above, Rows::same, rel->columns);
  const RelPtr pushed = map_inputs(rel, [&](const RelPtr& input) {
    Replacements columns;
    for (size_t i = 0; !moved.empty() && i < rel->columns.size(); ++i) {
      columns[rel->columns[i].id] = reference(input->columns[i]);
    }
    return push(input, replace_in_terms(moved, columns));
  });
  return filter_by(pushed, above);
}

/// The rows of `rel` for which `terms` hold.
RelPtr push(const RelPtr& rel, Exprs terms) {
  if (const auto* own = rel->as<Filter>()) {
    Exprs all = conjuncts(own->condition);
    append(all, terms);
    return push(rel->inputs[0], std::move(all));
  }
  terms = distinct_terms(terms);
  if (rel->inputs.empty()) return filter_by(rel, terms);
  if (rel->as<Join>()) return push_into_join(rel, std::move(terms));
  if (rel->as<Union>()) return push_into_union(rel, std::move(terms));
  const RelPtr input = push(rel->inputs[0], take_through(terms, *rel));
  return filter_by(with_inputs(rel, {input}), terms);
}

}  // namespace

RelPtr push_filters(const RelPtr& plan) { return push(plan, {}); }

}  // namespace millrace::sql
