#include <millrace/engine/base/error.hpp>
#include <millrace/engine/sql/aggregate/builtins.hpp>
#include <millrace/engine/sql/optimize/correlation.hpp>

namespace millrace::sql {

namespace {

/// An expression that grows past this by being put off is left to the general way.
constexpr size_t kMaxSize = 4096;

/// A part of a subquery, as a plan that does not mention the outer side and what is left to do above a join with that.
struct Lifted {
  RelPtr rel;
  /// Conditions on its rows.
  Exprs terms;
  /// The part's columns that `rel` lacks.
  Replacements values;
  /// Set if each outer row has one row, before `terms`: that of `rel` for which these hold, or else one of NULLs. All
  /// the part's columns are then in `values`.
  std::optional<Exprs> lookup;

  ExprPtr expand(const ExprPtr& expr) const { return replace_columns(expr, values); }
};

/// Gives its first argument, and fails if its second, a count of rows, is above 1.
class SingleValue final : public Kernel {
 public:
  void apply(std::span<const Vector> args, Selection rows, Cell* results, StringArena& /*arena*/) override {
    for (size_t i = 0; i < rows.size; ++i) {
      if (args[1][rows[i]].integer() > 1) throw BadRecord(kSecondRowError);
      results[rows[i]] = args[0][rows[i]];
    }
  }
};

/// Takes SINGLE_VALUE apart, so that it fails above the join: a group that no outer row asks for may have many rows.
/// Gives the results that it took, in terms of the new ones.
Replacements put_off_single_value(Aggregate& aggregate) {
  static const auto function = std::make_shared<const Function>(Function{
      .name = "SINGLE_VALUE", .is_strict = false, .make_kernel = [](const Expr& /*call*/) -> std::unique_ptr<Kernel> {
        return std::make_unique<SingleValue>();
      }});
  if (aggregate.calls.size() != 1 || aggregate.calls[0].function->name != "SINGLE_VALUE") return {};
  const AggregateCall single = aggregate.calls[0];
  aggregate.calls = {aggregate_call("ANY_VALUE", single.args), aggregate_call("COUNT", {})};
  Expr checked{.kind = Expr::Kind::call, .type = single.result.type, .function = function};
  for (const AggregateCall& call : aggregate.calls) checked.args.push_back(reference(call.result));
  return {{single.result.id, std::make_shared<const Expr>(std::move(checked))}};
}

class Lifter {
 public:
  explicit Lifter(const Correlation& correlation) : correlation_(correlation) {}

  std::optional<Lifted> lift(const RelPtr& rel) const {
    if (!correlation_.touches(*rel)) return Lifted{rel};
    if (rel->as<Union>() || rel->as<Values>() || window_of(*rel)) return std::nullopt;
    if (any_expression(rel->operation, [](const Expr& expr) { return !is_deterministic(expr); })) return std::nullopt;
    std::optional<Lifted> lifted = lift(rel->inputs[0]);
    if (lifted && lift_through(*rel, *lifted)) return lifted;
    if (!rel->as<Aggregate>() || !is_scalar(*rel->as<Aggregate>())) return std::nullopt;
    Groups groups = group_by_domain(*rel, correlation_);
    return Lifted{.rel = std::move(groups.rel), .values = std::move(groups.results), .lookup = std::move(groups.terms)};
  }

 private:
  /// Turns what was lifted of its first input into its own. False if that cannot be done.
  bool lift_through(const Rel& rel, Lifted& lifted) const {
    if (const auto* filter = rel.as<Filter>()) return add_terms(filter->condition, lifted);
    if (const auto* project = rel.as<Project>()) return lift_project(*project, lifted);
    if (lifted.lookup) return false;
    if (const auto* join = rel.as<Join>(); join && join->kind == JoinKind::inner) return lift_inner_join(rel, lifted);

    Operation operation = map_expressions(rel.operation, [&](const ExprPtr& expr) { return lifted.expand(expr); });
    bool can_run_early = true;
    visit_parts(
        operation, [&](ExprPtr& expr) { can_run_early &= may_run_early(*expr, lifted); },
        [&](Attribute& column) { can_run_early &= !lifted.values.contains(column.id); }, [](Attribute& /*column*/) {});
    if (!can_run_early) return false;

    std::vector<RelPtr> inputs = rel.inputs;
    if (const auto* join = rel.as<Join>()) {
      if (keeps_unmatched(join->kind, 1) || correlation_.touches(*inputs[1])) return false;
    } else if (!rel.as<Unnest>() && !only_sorts(rel)) {
      return lift_by_keys(rel, std::move(operation), lifted);
    }
    inputs[0] = lifted.rel;
    lifted.rel = make_rel(std::move(operation), std::move(inputs));
    return true;
  }

  /// Whether it can be evaluated below the join, and so for rows that no outer row asks for.
  bool may_run_early(const Expr& expr, const Lifted& lifted) const {
    return !lifted.lookup && !correlation_.touches(expr) && (lifted.terms.empty() || !can_fail(expr));
  }

  bool add_terms(const ExprPtr& condition, Lifted& lifted) const {
    Exprs early;
    for (const ExprPtr& written : conjuncts(condition)) {
      const ExprPtr term = lifted.expand(written);
      if (size_of(*term) > size_of(*written) + kMaxSize) return false;
      (may_run_early(*term, lifted) ? early : lifted.terms).push_back(term);
    }
    lifted.rel = filter_by(lifted.rel, early);
    return true;
  }

  bool lift_project(const Project& project, Lifted& lifted) const {
    const ColumnSet given = ids_of(lifted.rel->columns);
    Project early;
    for (size_t i = 0; i < project.columns.size(); ++i) {
      const Attribute& column = project.columns[i];
      if (given.contains(column.id)) continue;
      const ExprPtr value = lifted.expand(project.values[i]);
      if (size_of(*value) > kMaxSize) return false;
      if (may_run_early(*value, lifted)) {
        add_to(early, column, value);
      } else {
        lifted.values[column.id] = value;
      }
    }
    lifted.rel = extend(lifted.rel, early);
    return true;
  }

  bool lift_inner_join(const Rel& rel, Lifted& lifted) const {
    const std::optional<Lifted> right = lift(rel.inputs[1]);
    if (!right || right->lookup) return false;
    lifted.rel = make_rel(Join{}, {lifted.rel, right->rel});
    append(lifted.terms, right->terms);
    lifted.values.insert(right->values.begin(), right->values.end());
    return add_terms(rel.as<Join>()->condition, lifted);
  }

  /// If each term equates something of the subquery with something of the outer side, or is about the outer side alone:
  /// makes columns of the former, and gives those. Each outer row then asks for one group of the rows by these.
  std::optional<Attributes> make_keys(Lifted& lifted) const {
    Attributes keys;
    for (ExprPtr& term : lifted.terms) {
      if (correlation_.is_all_of(*term)) continue;
      if (!is_equality(*term)) return std::nullopt;
      Exprs sides = term->args;
      if (correlation_.touches(*sides[0])) std::swap(sides[0], sides[1]);
      if (correlation_.touches(*sides[0]) || !correlation_.is_all_of(*sides[1])) return std::nullopt;
      if (&term != lifted.terms.data() && can_fail(*term)) return std::nullopt;
      keys.push_back(add_column(lifted.rel, sides[0], to_string(*sides[0])));
      term = call(term->function->name, {sides[1], reference(keys.back())});
    }
    return keys;
  }

  /// For an operation on groups of rows.
  bool lift_by_keys(const Rel& rel, Operation operation, Lifted& lifted) const {
    const std::optional<Attributes> keys = make_keys(lifted);
    if (!keys) return false;
    const auto add_keys = [&](Attributes& columns) {
      for (const Attribute& key : *keys) {
        if (!find(columns, key.id)) columns.push_back(key);
      }
    };
    if (const auto* sort = rel.as<Sort>()) {
      Attributes partition;
      add_keys(partition);
      lifted.rel = limit_each(lifted.rel, *sort, partition);
      return true;
    }
    if (auto* over = std::get_if<Over>(&operation)) {
      add_keys(over->partition);
    } else if (auto* aggregate = std::get_if<Aggregate>(&operation)) {
      add_keys(aggregate->keys);
      lifted.values = put_off_single_value(*aggregate);
      if (is_scalar(*rel.as<Aggregate>())) {
        lifted.rel = lifted.values.empty() ? aggregate_or_empty(*aggregate, lifted.rel, lifted.values)
                                           : make_rel(std::move(operation), {lifted.rel});
        lifted.lookup = std::exchange(lifted.terms, {});
        return true;
      }
    } else {
      return false;
    }
    lifted.rel = make_rel(std::move(operation), {lifted.rel});
    return true;
  }

  const Correlation& correlation_;
};

/// Makes those of the subquery's columns that are computed above the join NULL, unless `condition` is null or holds.
void pad_unless(const ExprPtr& condition, const Rel& lateral, Lifted& lifted) {
  for (const Attribute& column : lateral.inputs[1]->columns) {
    const auto value = lifted.values.find(column.id);
    if (!condition || value == lifted.values.end()) continue;
    value->second = call("CASE", {condition, value->second, null_constant(column.type)});
  }
}

/// With one row for each outer row, every kind of join is a left join and an expression.
RelPtr join_by_lookup(const Rel& lateral, const Join& join, Lifted lifted) {
  const Join lookup{.kind = JoinKind::left, .condition = conjunction(*lifted.lookup)};
  RelPtr rel = make_rel(lookup, {lateral.inputs[0], lifted.rel});
  const ExprPtr& matches = join.condition;
  if (join.kind == JoinKind::inner || join.kind == JoinKind::semi) rel = filter(rel, matches);
  if (join.kind == JoinKind::anti)
    rel = filter(rel, matches ? call("IS NOT TRUE", {matches}) : boolean_constant(false));
  if (join.kind == JoinKind::mark) {
    const ExprPtr mark = join.comparison ? join.comparison : boolean_constant(true);
    lifted.values[join.mark.id] = matches ? call("CASE", {matches, mark, boolean_constant(false)}) : mark;
  }
  if (join.kind == JoinKind::left) pad_unless(matches, lateral, lifted);
  return compute(rel, lateral.columns, lifted.values);
}

}  // namespace

RelPtr pull_up_correlation(const Rel& lateral_join, const Correlation& correlation) {
  std::optional<Lifted> lifted = Lifter(correlation).lift(lateral_join.inputs[1]);
  if (!lifted) return nullptr;
  auto join = std::get<Join>(
      map_expressions(lateral_join.operation, [&](const ExprPtr& expr) { return lifted->expand(expr); }));
  append(lifted->terms, conjuncts(join.condition));
  join.condition = conjunction(lifted->terms);
  join.is_lateral = false;
  if (lifted->lookup) return join_by_lookup(lateral_join, join, *lifted);

  if (join.kind == JoinKind::left && !lifted->values.empty()) {
    pad_unless(reference(add_match_column(lifted->rel)), lateral_join, *lifted);
  }
  return compute(make_rel(std::move(join), {lateral_join.inputs[0], lifted->rel}), lateral_join.columns,
                 lifted->values);
}

}  // namespace millrace::sql
