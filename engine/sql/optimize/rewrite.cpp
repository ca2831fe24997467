#include <millrace/engine/sql/optimize/rewrite.hpp>

#include <algorithm>

namespace millrace::sql {

namespace {

struct PartVisitor {
  FunctionRef<void(ExprPtr&)> on_expression;
  FunctionRef<void(Attribute&)> used;
  FunctionRef<void(Attribute&)> given;

  void operator()(Scan& scan) const { std::ranges::for_each(scan.columns, given); }
  void operator()(Filter& filter) const { visit(filter.condition); }
  void operator()(Watermark& watermark) const { used(watermark.time); }
  void operator()(Union& all) const { std::ranges::for_each(all.columns, given); }
  void operator()(Sort& sort) const { visit(sort.keys); }
  void operator()(Values& values) const {
    for (Exprs& row : values.rows) visit(row);
    std::ranges::for_each(values.columns, given);
  }
  void operator()(Project& project) const {
    visit(project.values);
    std::ranges::for_each(project.columns, given);
  }
  void operator()(Windows& windows) const {
    std::ranges::for_each(windows.session_keys, used);
    visit(windows.window);
  }
  void operator()(Aggregate& aggregate) const {
    std::ranges::for_each(aggregate.keys, used);
    for (AggregateCall& call : aggregate.calls) visit(call);
    if (aggregate.window) visit(*aggregate.window);
  }
  void operator()(Join& join) const {
    visit(join.condition);
    visit(join.comparison);
    if (join.kind == JoinKind::mark) given(join.mark);
  }
  void operator()(Unnest& unnest) const {
    visit(unnest.collection);
    std::ranges::for_each(unnest.columns, given);
    if (unnest.ordinality) given(*unnest.ordinality);
  }
  void operator()(Over& over) const {
    std::ranges::for_each(over.partition, used);
    visit(over.order);
    for (OverCall& call : over.calls) {
      visit(call.frame.from.offset);
      visit(call.frame.to.offset);
      visit(call.call);
    }
  }
  void operator()(TopN& top) const {
    std::ranges::for_each(top.partition, used);
    visit(top.order);
    if (top.number) given(*top.number);
  }
  void operator()(Lookup& lookup) const {
    (*this)(lookup.scan);
    std::ranges::for_each(lookup.keys, used);
    visit(lookup.values);
    visit(lookup.condition);
  }

  void visit(ExprPtr& expr) const {
    if (expr) on_expression(expr);
  }
  void visit(Exprs& exprs) const { std::ranges::for_each(exprs, on_expression); }
  void visit(SortKeys& keys) const {
    for (SortKey& key : keys) used(key.column);
  }
  void visit(WindowSpec& window) const {
    used(window.time);
    given(window.start);
    given(window.end);
  }
  void visit(AggregateCall& call) const {
    visit(call.args);
    visit(call.filter);
    given(call.result);
  }
};

RelPtr copy_with(const Rel& rel, Replacements& fresh) {
  std::vector<RelPtr> inputs;
  inputs.reserve(rel.inputs.size());
  for (const RelPtr& input : rel.inputs) inputs.push_back(copy_with(*input, fresh));
  const auto renew = [&](Attribute& column) {
    ExprPtr& renewed = fresh[column.id];
    if (!renewed) renewed = reference(Attribute::make(column.name, column.type));
    column.id = renewed->column.id;
  };
  Operation operation = rel.operation;
  // A column of an enclosing query keeps its id, even where a Project passes it on.
  const auto renew_expression = [&](ExprPtr& expr) {
    for_each_column(*expr, [&](const Attribute& column) {
      if (!fresh.contains(column.id)) fresh[column.id] = reference(column);
    });
    expr = replace_columns(expr, fresh);
  };
  visit_parts(operation, renew_expression, renew, renew);
  return make_rel(std::move(operation), std::move(inputs));
}

}  // namespace

void visit_parts(Operation& operation, FunctionRef<void(ExprPtr&)> on_expression, FunctionRef<void(Attribute&)> on_used,
                 FunctionRef<void(Attribute&)> on_given) {
  std::visit(PartVisitor{on_expression, on_used, on_given}, operation);
}

Operation map_expressions(Operation operation, FunctionRef<ExprPtr(const ExprPtr&)> map) {
  const auto skip = [](Attribute& /*column*/) {};
  visit_parts(operation, [&](ExprPtr& expr) { expr = map(expr); }, skip, skip);
  return operation;
}

bool any_expression(const Operation& operation, FunctionRef<bool(const Expr&)> test) {
  bool found = false;
  map_expressions(operation, [&](const ExprPtr& expr) {
    found = found || test(*expr);
    return expr;
  });
  return found;
}

RelPtr with_inputs(const RelPtr& rel, std::vector<RelPtr> inputs) {
  if (inputs == rel->inputs) return rel;
  if (rel->as<Union>()) {
    for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = pick(inputs[i], rel->inputs[i]->columns);
  }
  return make_rel(rel->operation, std::move(inputs));
}

RelPtr map_inputs(const RelPtr& rel, FunctionRef<RelPtr(const RelPtr&)> map) {
  std::vector<RelPtr> inputs;
  inputs.reserve(rel->inputs.size());
  for (const RelPtr& input : rel->inputs) inputs.push_back(map(input));
  return with_inputs(rel, std::move(inputs));
}

RelPtr rewrite_upwards(const RelPtr& plan, FunctionRef<RelPtr(const RelPtr&)> rewrite) {
  return rewrite(map_inputs(plan, [&](const RelPtr& input) { return rewrite_upwards(input, rewrite); }));
}

bool any_operation(const Rel& plan, FunctionRef<bool(const Rel&)> test) {
  return test(plan) || std::ranges::any_of(plan.inputs, [&](const RelPtr& in) { return any_operation(*in, test); });
}

RelPtr fresh_copy(const RelPtr& plan) {
  Replacements fresh;
  return copy_with(*plan, fresh);
}

RelPtr filter_by(RelPtr input, const Exprs& terms) { return filter(std::move(input), conjunction(terms)); }

void add_to(Project& project, const Attribute& column, ExprPtr value) {
  project.columns.push_back(column);
  project.values.push_back(std::move(value));
}

RelPtr extend(const RelPtr& input, const Project& more) {
  if (more.columns.empty()) return input;
  Attributes columns = input->columns;
  columns.insert(columns.end(), more.columns.begin(), more.columns.end());
  return compute(input, columns, definitions(more));
}

RelPtr compute(RelPtr input, const Attributes& columns, const Replacements& values) {
  Project project;
  for (const Attribute& column : columns) add_to(project, column, replace_columns(reference(column), values));
  return make_rel(std::move(project), {std::move(input)});
}

Replacements definitions(const Project& project) {
  Replacements values;
  for (size_t i = 0; i < project.columns.size(); ++i) {
    const ExprPtr& value = project.values[i];
    if (!value->is_column() || value->column.id != project.columns[i].id) values[project.columns[i].id] = value;
  }
  return values;
}

bool only_renames(const Rel& rel) {
  const auto* project = rel.as<Project>();
  return project && std::ranges::equal(project->values, rel.inputs[0]->columns, [](const auto& value, const auto& in) {
           return value->is_column() && value->column.id == in.id;
         });
}

const WindowSpec* window_of(const Rel& rel) {
  if (const auto* windows = rel.as<Windows>()) return &windows->window;
  const auto* aggregate = rel.as<Aggregate>();
  return aggregate && aggregate->window ? &*aggregate->window : nullptr;
}

}  // namespace millrace::sql
