#include <millrace/engine/sql/exec/shared_work.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace millrace::sql {

namespace {

/// Appends all that decides what an operation gives. False for a kind that is never shared.
bool describe(const Rel& rel, std::string& settings, Exprs& expressions) {
  if (const auto* project = rel.as<Project>()) {
    expressions.insert(expressions.end(), project->values.begin(), project->values.end());
  } else if (const auto* filter = rel.as<Filter>()) {
    expressions.push_back(filter->condition);
  } else if (const auto* watermark = rel.as<Watermark>()) {
    settings += duration_text(watermark->max_delay);
    expressions.push_back(reference(watermark->time));
  } else if (const auto* aggregate = rel.as<Aggregate>()) {
    for (const Attribute& key : aggregate->keys) expressions.push_back(reference(key));
    for (const AggregateCall& call : aggregate->calls) {
      // Those that sort their values are functions of their own, under the same name.
      if (call.function->keeps_values) return false;
      settings += fmt::format("{}({} {})", call.function->name, call.is_distinct, call.args.size());
      expressions.insert(expressions.end(), call.args.begin(), call.args.end());
      expressions.push_back(call.filter ? call.filter : boolean_constant(true));
    }
    if (aggregate->window) {
      settings += to_string(aggregate->window->fn);
      expressions.push_back(reference(aggregate->window->time));
    }
  } else {
    return false;
  }
  return std::all_of(expressions.begin(), expressions.end(), [](const ExprPtr& one) { return is_deterministic(*one); });
}

}  // namespace

AnyCollection SharedWork::once(const Rel& rel, const ExprPtr& condition, const Flow& input,
                               FunctionRef<AnyCollection()> apply) {
  Work work{std::to_string(rel.operation.index()), {condition ? condition : boolean_constant(true)}};
  if (!input.traits.is_endless || !describe(rel, work.settings, work.expressions)) return apply();
  for (ExprPtr& expression : work.expressions) {
    expression = substitute(expression, [&](const ExprPtr& part) {
      return part->is_column() ? reference({part->column, position_of(input.columns, part->column.id)}) : nullptr;
    });
  }
  for (auto [other, end] = done_.equal_range(input.records.id()); other != end; ++other) {
    const Exprs& others = other->second.expressions;
    if (other->second.settings == work.settings &&
        std::equal(others.begin(), others.end(), work.expressions.begin(), work.expressions.end(),
                   [](const ExprPtr& a, const ExprPtr& b) { return same(*a, *b); })) {
      return *other->second.output;
    }
  }
  work.output = apply();
  return *done_.emplace(input.records.id(), std::move(work))->second.output;
}

}  // namespace millrace::sql
