#include <millrace/engine/base/error.hpp>
#include <millrace/engine/sql/optimize/correlation.hpp>

#include <algorithm>

namespace millrace::sql {

namespace {

bool is_random(const Rel& rel) {
  return any_expression(rel.operation, [](const Expr& expr) { return !is_deterministic(expr); });
}

/// A part of the outer side that has all the values that `columns` take there. It leaves out earlier subqueries, which
/// would double the plan with each further one, and steps whose choice of rows a copy might not repeat.
RelPtr source_of(const RelPtr& outer, const Attributes& columns) {
  RelPtr source = outer;
  for (RelPtr rel = outer; !rel->inputs.empty() && !rel->as<Aggregate>(); rel = rel->inputs[0]) {
    const auto* join = rel->as<Join>();
    const ColumnSet below = ids_of(rel->inputs[0]->columns);
    if (join && keeps_unmatched(join->kind, 1)) break;
    if (!std::ranges::all_of(columns, [&](const Attribute& column) { return below.contains(column.id); })) break;
    if ((join && join->kind != JoinKind::inner) || rel->as<Sort>() || rel->as<Over>() || is_random(*rel)) {
      source = rel->inputs[0];
    }
  }
  if (any_operation(*source, [](const Rel& rel) { return is_random(rel); })) {
    throw GraphError(
        "this subquery needs the rows of the query around it twice, and they depend on a function that gives another "
        "value each time, such as RAND(). Write the subquery as a join");
  }
  return pick(source, columns);
}

/// A part of a subquery, run for all of the *domain*: the distinct values of the outer columns that it mentions.
struct Widened {
  RelPtr rel;
  /// Its columns that say which of those values a row is for.
  Attributes domain;
};

bool is_sorted(const Rel& rel) { return rel.as<Project>() ? is_sorted(*rel.inputs[0]) : only_sorts(rel); }

Attributes operator+(Attributes columns, const Attributes& more) {
  columns.insert(columns.end(), more.begin(), more.end());
  return columns;
}

Attributes fresh(Attributes columns) {
  for (Attribute& column : columns) column = Attribute::make(column.name, column.type);
  return columns;
}

ExprPtr same_values_and(const Attributes& a, const Attributes& b, const ExprPtr& condition) {
  Exprs terms;
  for (size_t i = 0; i < a.size(); ++i)
    terms.push_back(call("IS NOT DISTINCT FROM", {reference(a[i]), reference(b[i])}));
  append(terms, conjuncts(condition));
  return conjunction(std::move(terms));
}

class Widener {
 public:
  explicit Widener(const Correlation& correlation)
      : correlation_(correlation),
        domain_(make_rel(Aggregate{correlation.columns()}, {source_of(correlation.outer(), correlation.columns())})) {}

  Widened widen(const RelPtr& rel) const {
    if (!correlation_.touches(*rel) && !is_sorted(*rel)) {
      const RelPtr domain = correlation_.copy(domain_);
      return {make_rel(Join{}, {rel, domain}), domain->columns};
    }
    if (const auto* values = rel->as<Values>()) return widen_values(*values);
    if (rel->as<Union>()) return widen_union(*rel);
    if (rel->as<Join>()) return widen_join(*rel);
    if (rel->as<Aggregate>() && is_scalar(*rel->as<Aggregate>())) return widen_scalar(*rel);

    const auto [input, domain] = widen(rel->inputs[0]);
    if (const auto* sort = rel->as<Sort>(); sort && !only_sorts(*rel))
      return {limit_each(input, *sort, domain), domain};
    Operation operation = bind(rel->operation, domain);
    if (auto* project = std::get_if<Project>(&operation)) {
      for (const Attribute& column : domain) add_to(*project, column, reference(column));
    } else if (auto* aggregate = std::get_if<Aggregate>(&operation)) {
      aggregate->keys = aggregate->keys + domain;
    } else if (auto* over = std::get_if<Over>(&operation)) {
      over->partition = over->partition + domain;
    } else if (auto* top = std::get_if<TopN>(&operation)) {
      top->partition = top->partition + domain;
    } else if (auto* windows = std::get_if<Windows>(&operation); windows && windows->window.fn.is_merging()) {
      windows->session_keys = windows->session_keys + domain;
    }
    return {make_rel(std::move(operation), {input}), domain};
  }

  /// Its terms find the group for the values of `wanted`.
  Groups group(const Rel& scalar, const Attributes& wanted) const {
    const auto [input, domain] = widen(scalar.inputs[0]);
    auto grouped = std::get<Aggregate>(bind(scalar.operation, domain));
    grouped.keys = domain;
    Groups groups{.terms = conjuncts(same_values_and(wanted, domain, nullptr))};
    groups.rel = aggregate_or_empty(std::move(grouped), input, groups.results);
    return groups;
  }

 private:
  /// With `domain` in the place of the outer columns.
  Operation bind(const Operation& operation, const Attributes& domain) const {
    Replacements values;
    for (size_t i = 0; i < domain.size(); ++i) values[correlation_.columns()[i].id] = reference(domain[i]);
    return map_expressions(operation, [&](const ExprPtr& expr) { return replace_columns(expr, values); });
  }

  Widened unite(const Attributes& columns, std::vector<RelPtr> inputs) const {
    const Attributes domain = fresh(correlation_.columns());
    return {make_rel(Union{columns + domain}, std::move(inputs)), domain};
  }

  Widened widen_values(const Values& values) const {
    std::vector<RelPtr> rows;
    rows.reserve(values.rows.size());
    for (const Exprs& row : values.rows) {
      const RelPtr domain = correlation_.copy(domain_);
      const auto project = std::get<Project>(bind(Project{fresh(values.columns), row}, domain->columns));
      rows.push_back(pick(extend(domain, project), project.columns + domain->columns));
    }
    return unite(values.columns, std::move(rows));
  }

  Widened widen_union(const Rel& rel) const {
    std::vector<RelPtr> inputs;
    inputs.reserve(rel.inputs.size());
    for (const RelPtr& input : rel.inputs) {
      const Widened widened = widen(input);
      inputs.push_back(pick(widened.rel, input->columns + widened.domain));
    }
    return unite(rel.columns, std::move(inputs));
  }

  /// A value of the domain that has no rows still has a result.
  Widened widen_scalar(const Rel& rel) const {
    const RelPtr domain = correlation_.copy(domain_);
    const Groups groups = group(rel, domain->columns);
    const RelPtr joined =
        make_rel(Join{.kind = JoinKind::left, .condition = conjunction(groups.terms)}, {domain, groups.rel});
    return {compute(joined, rel.columns + domain->columns, groups.results), domain->columns};
  }

  Widened widen_join(const Rel& rel) const {
    const JoinKind kind = rel.as<Join>()->kind;
    // The side whose domain every row of the result has.
    const size_t main =
        kind == JoinKind::right || (kind == JoinKind::inner && correlation_.touches(*rel.inputs[1])) ? 1 : 0;
    std::vector<RelPtr> inputs = rel.inputs;
    const Widened first = widen(inputs[main]);
    inputs[main] = first.rel;
    auto join = std::get<Join>(bind(rel.operation, first.domain));
    if (kind != JoinKind::full && !correlation_.touches(*inputs[1 - main])) {
      return {make_rel(std::move(join), std::move(inputs)), first.domain};
    }
    const Widened second = widen(inputs[1 - main]);
    inputs[1 - main] = second.rel;
    join.condition = same_values_and(first.domain, second.domain, join.condition);
    const RelPtr joined = make_rel(std::move(join), std::move(inputs));
    if (kind != JoinKind::full) return {joined, first.domain};

    Project either{fresh(first.domain)};
    for (size_t i = 0; i < first.domain.size(); ++i) {
      either.values.push_back(call("COALESCE", {reference(first.domain[i]), reference(second.domain[i])}));
    }
    return {extend(joined, either), either.columns};
  }

  const Correlation& correlation_;
  RelPtr domain_;
};

}  // namespace

Groups group_by_domain(const Rel& aggregate, const Correlation& correlation) {
  return Widener(correlation).group(aggregate, correlation.columns());
}

RelPtr join_with_domain(const Rel& lateral_join, const Correlation& correlation) {
  const Widened subquery = Widener(correlation).widen(lateral_join.inputs[1]);
  Join join = *lateral_join.as<Join>();
  join.condition = same_values_and(correlation.columns(), subquery.domain, join.condition);
  join.is_lateral = false;
  return make_rel(std::move(join), {lateral_join.inputs[0], subquery.rel});
}

}  // namespace millrace::sql
