#include <millrace/engine/sql/bind/binder.hpp>
#include <millrace/engine/sql/bind/literals.hpp>
#include <millrace/engine/sql/expr/functions.hpp>

#include <fmt/core.h>

namespace millrace::sql::bind {

using syntax::Term;

ExprPtr Binder::expression(const Term& term, Scope& scope) {
  return at(term.at, [&] {
    const Limits::Level level = limits_.enter_expression();
    return limits_.check(bare_expression(term, scope));
  });
}

Exprs Binder::expressions(std::span<const Term* const> terms, Scope& scope) {
  Exprs values;
  values.reserve(terms.size());
  for (const Term* term : terms) values.push_back(expression(*term, scope));
  return values;
}

ExprPtr Binder::bare_expression(const Term& term, Scope& scope) {
  switch (term.kind) {
    case Term::Kind::parameter:
      return parameter(term);
    case Term::Kind::column:
      return column(term, scope).value;
    case Term::Kind::field:
      return field(expression(*term.args[0], scope), {term.text, term.at}).value;
    case Term::Kind::operation:
      return call(term.text, expressions(term.args, scope));
    case Term::Kind::function:
      return function(term, scope);
    case Term::Kind::cast:
      return cast(expression(*term.args[0], scope), term.type);
    case Term::Kind::try_cast:
      return try_cast(expression(*term.args[0], scope), term.type);
    case Term::Kind::between:
    case Term::Kind::case_of:
      return with_operand(term, scope);
    case Term::Kind::scalar:
    case Term::Kind::exists:
    case Term::Kind::any:
      return subquery(term, scope);
    default:
      return term.args.empty() ? literal(term) : call("*", {literal(term), expression(*term.args[0], scope)});
  }
}

ExprPtr Binder::condition(const Term* term, Scope& scope) {
  if (term == nullptr) return nullptr;
  const ExprPtr value = settle(expression(*term, scope), scope);
  if (value->type.id() != TypeId::boolean && value->type.id() != TypeId::null) {
    fail(term->at, fmt::format("{} needs a condition, and this is {}", scope.clause, to_string(value->type)));
  }
  return coerce(value, TypeId::boolean);
}

ExprPtr Binder::constant_expression(const Term& term, std::string_view what) {
  if (term.kind == Term::Kind::column) fail(term.at, fmt::format("{} must be a constant", what));
  Scope scope{what};
  return at(term.at, [&] { return fold(expression(term, scope), what); });
}

ExprPtr Binder::parameter(const Term& term) const {
  const std::vector<std::string> names = keys_of(catalog_.parameters);
  return catalog_.parameters.at(names[require_name(term.text, names, "value for the parameter")]);
}

ExprPtr Binder::with_operand(const Term& term, Scope& scope) {
  const ExprPtr operand = evaluated_once(expression(*term.args[0], scope), scope);
  Exprs args = expressions(std::span(term.args).subspan(1), scope);
  if (term.kind == Term::Kind::between)
    return call("AND", {call(">=", {operand, args[0]}), call("<=", {operand, args[1]})});
  for (size_t i = 0; i + 1 < args.size(); i += 2) {
    args[i] = at(term.args[i + 1]->at, [&] { return call("=", {operand, args[i]}); });
  }
  return call("CASE", std::move(args));
}

ExprPtr Binder::evaluated_once(const ExprPtr& value, Scope& scope) {
  if (scope.attachments == nullptr || is_deterministic(*value)) return value;
  const ExprPtr settled = settle(value, scope);
  Projection projection;
  Attachment attachment{.result = projection.column_for(settled, {})};
  for_each_column(*settled, [&](const Attribute& used) { attachment.uses.push_back(used); });
  attachment.apply = [projection](RelPtr rel) { return projection.apply(std::move(rel)); };
  return add_attachment(std::move(attachment), scope);
}

}  // namespace millrace::sql::bind
