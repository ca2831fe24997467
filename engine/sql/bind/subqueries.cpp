#include <millrace/engine/sql/bind/binder.hpp>
#include <millrace/engine/sql/expr/functions.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace millrace::sql::bind {

namespace {

using syntax::Term;

bool has_one_row(const Rel& rel) {
  if (rel.as<Project>() != nullptr) return has_one_row(*rel.inputs[0]);
  if (const auto* const values = rel.as<Values>()) return values->rows.size() == 1;
  const auto* const aggregate = rel.as<Aggregate>();
  return aggregate != nullptr && aggregate->keys.empty() && !aggregate->window;
}

void require_columns(const Rel& rel, size_t count) {
  if (rel.columns.size() == count) return;
  throw GraphError(fmt::format("this subquery must give {} column{}, and it gives {}", count, count == 1 ? "" : "s",
                               rel.columns.size()));
}

ExprPtr compare_with_row(const std::string& comparison, const Exprs& values, const Rel& rel) {
  require_columns(rel, values.size());
  if (values.size() > 1 && comparison != "=") throw GraphError("several values can only be compared with IN or NOT IN");
  Exprs tests;
  tests.reserve(values.size());
  for (size_t i = 0; i < values.size(); ++i) tests.push_back(call(comparison, {values[i], reference(rel.columns[i])}));
  return conjunction(std::move(tests));
}

}  // namespace

ExprPtr Binder::subquery(const Term& term, Scope& scope) {
  if (scope.attachments == nullptr) throw GraphError(fmt::format("a subquery cannot be used in {}", scope.clause));
  Attachment attachment;
  Exprs values;
  if (term.kind == Term::Kind::any)
    values = expressions(term.args[0]->is_operation("ROW") ? term.args[0]->args : term.args, scope);
  for (ExprPtr& value : values) {
    value = settle(evaluated_once(value, scope), scope);
    for_each_column(*value, [&](const Attribute& used) { attachment.uses.push_back(used); });
  }

  const size_t captured_before = scope.captured.size();
  RelPtr right = query(*term.query, &scope);
  attachment.uses.insert(attachment.uses.end(), scope.captured.begin() + static_cast<ptrdiff_t>(captured_before),
                         scope.captured.end());
  Join operation{.is_lateral = scope.captured.size() > captured_before};
  if (term.kind == Term::Kind::scalar) {
    require_columns(*right, 1);
    if (!has_one_row(*right))
      right = make_rel(Aggregate{{}, {aggregate_call("SINGLE_VALUE", references(right->columns))}}, {right});
    operation.kind = JoinKind::left;
    attachment.result = right->columns[0];
  } else {
    operation.kind = JoinKind::mark;
    if (term.kind == Term::Kind::any) operation.comparison = compare_with_row(term.text, values, *right);
    attachment.result = operation.mark =
        Attribute::make(term.kind == Term::Kind::any ? "in" : "exists", TypeId::boolean);
  }
  attachment.apply = [operation, right](RelPtr left) { return make_rel(operation, {std::move(left), right}); };
  return add_attachment(std::move(attachment), scope);
}

ExprPtr Binder::add_attachment(Attachment attachment, Scope& scope) {
  Attachments* list = scope.attachments;
  if (Analytics* const analytics = scope.analytics) {
    const auto is_result = [&](const Attribute& used) { return find(analytics->results, used.id).has_value(); };
    if (std::any_of(attachment.uses.begin(), attachment.uses.end(), is_result)) {
      list = &analytics->after;
      analytics->results.push_back(attachment.result);
    }
  }
  return reference(list->emplace_back(std::move(attachment)).result);
}

RelPtr Binder::attach(RelPtr rel, const Attachments& attachments) {
  for (const Attachment& attachment : attachments) rel = limits_.check(attachment.apply(std::move(rel)));
  return rel;
}

}  // namespace millrace::sql::bind
