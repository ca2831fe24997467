#include <millrace/engine/sql/syntax/parser.hpp>

namespace millrace::sql::syntax {

namespace {

using Kind = Term::Kind;

std::string opposite(const std::string& comparison) {
  if (comparison == "=" || comparison == "<>") return comparison == "=" ? "<>" : "=";
  return std::string(comparison[0] == '<' ? ">" : "<") + (comparison.size() == 1 ? "=" : "");
}

}  // namespace

Term* Parser::add_term(Kind kind, size_t at, std::string text, Terms args) {
  return &tree_.terms.emplace_back(Term{kind, at, std::move(text), std::move(args)});
}

Term* Parser::operation(size_t at, std::string name, Terms args) {
  return add_term(Kind::operation, at, std::move(name), std::move(args));
}

const Term* Parser::expression(Power above) {
  const Level level(*this);
  const Term* value = prefixed();
  for (Power power = next_power(); power > above; power = next_power()) value = infix(value, power);
  return value;
}

Terms Parser::expressions() {
  Terms list;
  do {
    list.push_back(expression());
  } while (accept(","));
  return list;
}

Parser::Power Parser::next_power() const {
  if (sees(Token::Kind::symbol)) {
    if (sees_any({",", ")"})) return Power::lowest;
    if (sees_any({"=", "<", ">", "<=", ">=", "<>", "!=", "=="})) return Power::comparison;
    if (sees_any({"+", "-"})) return Power::sum;
    if (sees_any({"*", "/", "%"})) return Power::product;
    return sees("||") ? Power::concatenation : Power::lowest;
  }
  if (sees("OR")) return Power::disjunction;
  if (sees("AND")) return Power::conjunction;
  if (sees("IS")) return Power::test;
  if (sees_any({"IN", "BETWEEN", "LIKE", "ILIKE", "SIMILAR"}, sees("NOT") ? 1 : 0)) return Power::membership;
  return sees("AT TIME ZONE") ? Power::zone : Power::lowest;
}

const Term* Parser::infix(const Term* left, Power power) {
  const size_t at = here();
  switch (power) {
    case Power::disjunction:
    case Power::conjunction: {
      Term* const chain = operation(at, peek().text, {left});
      while (accept(chain->text)) chain->args.push_back(expression(power));
      return chain;
    }
    case Power::test:
      return test(left);
    case Power::comparison:
      return comparison(left);
    case Power::membership: {
      const bool is_negated = accept("NOT");
      const Term* const member = membership(left);
      return is_negated ? operation(at, "NOT", {member}) : member;
    }
    case Power::zone:
      expect("AT TIME ZONE");
      return operation(at, "AT TIME ZONE", {left, expression(power)});
    default: {
      const std::string& symbol = take().text;
      return operation(at, symbol == "%" ? "MOD" : symbol, {left, expression(power)});
    }
  }
}

const Term* Parser::test(const Term* value) {
  const size_t at = take().span.begin;
  const bool is_negated = accept("NOT");
  const std::string prefix = is_negated ? "IS NOT " : "IS ";
  if (accept("DISTINCT FROM")) return operation(at, prefix + "DISTINCT FROM", {value, expression(Power::test)});
  if (accept("UNKNOWN")) return operation(at, prefix + "NULL", {value});
  if (accept("JSON")) {
    accept("VALUE");
    const Term* const is_json = operation(at, "IS JSON", {value});
    return is_negated ? operation(at, "NOT", {is_json}) : is_json;
  }
  if (!sees_any({"NULL", "TRUE", "FALSE"})) unexpected("NULL, TRUE, FALSE, UNKNOWN, JSON or DISTINCT FROM");
  return operation(at, prefix + take().text, {value});
}

const Term* Parser::comparison(const Term* left) {
  const size_t at = here();
  const std::string& symbol = take().text;
  const std::string name = symbol == "!=" ? "<>" : symbol == "==" ? "=" : symbol;
  if (!sees_any({"ANY", "SOME", "ALL"}) || !peek(1).is("(")) {
    return operation(at, name, {left, expression(Power::comparison)});
  }
  return take().is("ALL") ? operation(at, "NOT", {any_row(at, left, opposite(name))}) : any_row(at, left, name);
}

const Term* Parser::any_row(size_t at, const Term* value, std::string comparison) {
  Term* const any = add_term(Kind::any, at, std::move(comparison), {value});
  any->query = query_in_parentheses();
  return any;
}

const Term* Parser::membership(const Term* value) {
  const size_t at = here();
  if (accept("BETWEEN")) {
    const bool is_symmetric = accept("SYMMETRIC");
    if (!is_symmetric) accept("ASYMMETRIC");
    const Term* const low = expression(Power::membership);
    expect("AND");
    const Term* const high = expression(Power::membership);
    const Term* const between = add_term(Kind::between, at, {}, {value, low, high});
    return is_symmetric ? operation(at, "OR", {between, add_term(Kind::between, at, {}, {value, high, low})}) : between;
  }
  if (accept("IN")) {
    if (sees("(") && sees_query(1)) return any_row(at, value, "=");
    expect("(");
    Term* const in = operation(at, "IN", expressions());
    in->args.insert(in->args.begin(), value);
    expect(")");
    return in;
  }
  Term* const match = operation(at, take().text, {value});
  if (match->text == "SIMILAR") {
    expect("TO");
    match->text += " TO";
  }
  match->args.push_back(expression(Power::membership));
  if (accept("ESCAPE")) match->args.push_back(expression(Power::membership));
  return match;
}

const Term* Parser::prefixed() {
  const size_t at = here();
  if (accept("NOT")) return operation(at, "NOT", {expression(Power::negation)});
  if (!sees_any({"-", "+"})) return suffixed(primary());
  const std::string& sign = take().text;
  // The lowest BIGINT is no positive one negated.
  if (sign == "-" && sees(Token::Kind::number)) return suffixed(add_term(Kind::number, at, sign + take().text));
  return operation(at, sign, {expression(Power::sign)});
}

const Term* Parser::suffixed(const Term* value) {
  for (;;) {
    const size_t at = here();
    if (accept("::")) {
      Term* const cast = add_term(Kind::cast, at, {}, {value});
      cast->type = type();
      value = cast;
    } else if (accept("[")) {
      value = operation(at, "ITEM", {value, expression()});
      expect("]");
    } else if (!sees(". *") && accept(".")) {
      Name field = any_name("a field's name");
      value = add_term(Kind::field, field.at, std::move(field.text), {value});
    } else {
      return value;
    }
  }
}

const Term* Parser::primary() {
  const size_t at = here();
  if (sees(Token::Kind::number)) return add_term(Kind::number, at, take().text);
  if (sees(Token::Kind::string)) return add_term(Kind::string, at, take().text);
  if (sees(Token::Kind::bytes)) return add_term(Kind::bytes, at, take().text);
  if (sees(Token::Kind::parameter)) return add_term(Kind::parameter, at, take().text);
  if (accept("?")) return add_term(Kind::parameter, at, std::to_string(++question_marks_));
  if (sees("(")) return parenthesized();
  if (sees("[")) return collection("ARRAY");
  if (const Term* const special = after_keyword()) return special;
  if (sees_name() && peek(1).is("(")) return call();
  Term* const column = add_term(Kind::column, at);
  column->path.push_back(name("an expression"));
  while (!sees(". *") && accept(".")) column->path.push_back(any_name("a column's name"));
  return column;
}

const Term* Parser::parenthesized() {
  const size_t at = here();
  if (sees_query(1)) {
    Term* const scalar = add_term(Kind::scalar, at);
    scalar->query = query_in_parentheses();
    return scalar;
  }
  take();
  Terms items = expressions();
  expect(")");
  return items.size() == 1 ? items[0] : operation(at, "ROW", std::move(items));
}

/// Null if the next word is only a name here.
const Term* Parser::after_keyword() {
  const size_t at = here();
  if (accept("NULL")) return add_term(Kind::null, at);
  if (sees_any({"TRUE", "FALSE"})) return add_term(Kind::boolean, at, take().text);
  if (sees("CASE")) return case_expression();
  if (sees("ARRAY [") || sees("MAP [")) return collection(take().text);
  if (sees("EXISTS (")) {
    Term* const exists = add_term(Kind::exists, take().span.begin);
    exists->query = query_in_parentheses();
    return exists;
  }
  const auto is_amount = [&](size_t ahead) {
    return peek(ahead).kind == Token::Kind::string || peek(ahead).kind == Token::Kind::number;
  };
  if (sees("INTERVAL")) {
    const bool is_signed =
        sees_any({"-", "+"}, 1) &&
        (peek(2).kind == Token::Kind::string || (is_amount(2) && peek(3).kind == Token::Kind::word && sees_name(3)));
    if (is_amount(1) || is_signed || sees_any({"(", "?"}, 1) || peek(1).kind == Token::Kind::parameter)
      return interval();
  }
  if (sees("TIMESTAMP WITH") || (sees_any({"DATE", "TIME", "TIMESTAMP", "TIMESTAMPTZ", "DATETIME", "DECIMAL"}) &&
                                 peek(1).kind == Token::Kind::string)) {
    Term* const literal = add_term(Kind::typed, at);
    literal->type = bare_type();
    literal->text = string("a value");
    if (literal->type.id() == TypeId::decimal) literal->kind = Kind::number;
    return literal;
  }
  return nullptr;
}

const Term* Parser::case_expression() {
  Term* const choice = operation(take().span.begin, "CASE", {});
  if (!sees("WHEN")) {
    choice->kind = Kind::case_of;
    choice->args.push_back(expression());
  }
  do {
    expect("WHEN");
    choice->args.push_back(expression());
    expect("THEN");
    choice->args.push_back(expression());
  } while (sees("WHEN"));
  choice->args.push_back(accept("ELSE") ? expression() : add_term(Kind::null, here()));
  expect("END");
  return choice;
}

const Term* Parser::collection(std::string name) {
  Term* const items = operation(take().span.begin, std::move(name), {});
  if (!sees("]")) items->args = expressions();
  expect("]");
  return items;
}

const Term* Parser::interval() {
  const size_t at = take().span.begin;
  const bool is_negated = accept("-");
  if (!is_negated) accept("+");
  Term* const span = add_term(Kind::interval, at);
  const bool is_text = sees(Token::Kind::string);
  if (is_text || sees(Token::Kind::number)) {
    span->text = take().text;
  } else {
    span->args.push_back(primary());
  }
  span->path = interval_units();
  if (span->path.empty() && !is_text) unexpected("a unit, such as SECOND or DAY");
  return is_negated ? operation(at, "-", {span}) : span;
}

}  // namespace millrace::sql::syntax
