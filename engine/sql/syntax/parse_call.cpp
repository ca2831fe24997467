#include <millrace/engine/sql/syntax/parser.hpp>

namespace millrace::sql::syntax {

using Kind = Term::Kind;

const Term* Parser::call() {
  const size_t at = here();
  Term* result = add_term(Kind::function, at, upper_case(take().text));
  expect("(");
  if (!special_arguments(*result)) ordinary_arguments(*result);
  if (result->is_function("JSON_VALUE") && accept("RETURNING")) {
    result = add_term(Kind::cast, at, {}, {result});
    result->type = type();
  }
  if (!accept(")")) unexpected("\",\" or \")\"");
  if (result->kind == Kind::function) call_suffixes(*result);
  return result;
}

/// False if the function has no syntax of its own.
bool Parser::special_arguments(Term& call) {
  const std::string& function = call.text;
  if (function == "CAST" || function == "TRY_CAST" || function == "SAFE_CAST") {
    call.kind = function == "CAST" ? Kind::cast : Kind::try_cast;
    call.args.push_back(expression());
    expect("AS");
    call.type = type();
  } else if (function == "ROW") {
    call.kind = Kind::operation;
    call.args = expressions();
  } else if (function == "EXTRACT" || function == "TIMESTAMPADD" || function == "TIMESTAMPDIFF") {
    call.args.push_back(unit());
    while (accept(",") || accept("FROM")) call.args.push_back(expression());
  } else if (function == "FLOOR" || function == "CEIL" || function == "CEILING") {
    call.args = expressions();
    if (accept("TO")) call.args.push_back(unit());
  } else if (function == "POSITION") {
    call.args.push_back(expression(Power::membership));
    keyword_arguments(call, {"IN", "FROM"});
  } else if (function == "SUBSTRING") {
    call.args.push_back(expression());
    if (sees("FOR")) call.args.push_back(add_term(Kind::number, here(), "1"));
    keyword_arguments(call, {"FROM", "FOR"});
  } else if (function == "OVERLAY") {
    call.args.push_back(expression());
    keyword_arguments(call, {"PLACING", "FROM", "FOR"});
  } else if (function == "TRIM") {
    trim_arguments(call);
  } else if (function == "JSON_OBJECT" && !sees(")")) {
    do {
      if (peek(1).kind == Token::Kind::string) accept("KEY");
      call.args.push_back(expression());
      if (!accept(":") && !accept(",")) expect("VALUE");
      call.args.push_back(expression());
    } while (accept(","));
  } else {
    return false;
  }
  return true;
}

/// The arguments after the first, each after its keyword or a comma.
void Parser::keyword_arguments(Term& call, Words keywords) {
  while (call.args.size() <= keywords.size() && (accept(keywords.begin()[call.args.size() - 1]) || accept(","))) {
    call.args.push_back(expression());
  }
}

void Parser::trim_arguments(Term& call) {
  if (sees_any({"LEADING", "TRAILING", "BOTH"}) && !sees_any({")", ","}, 1)) {
    if (!sees("BOTH")) call.text = sees("LEADING") ? "LTRIM" : "RTRIM";
    take();
  }
  if (!sees("FROM")) call.args = expressions();
  if (accept("FROM")) call.args.insert(call.args.begin(), expression());
}

const Term* Parser::unit() {
  const size_t at = here();
  if (!sees(Token::Kind::word) && !sees(Token::Kind::string)) unexpected("a unit, such as HOUR");
  return add_term(Kind::string, at, upper_case(take().text));
}

void Parser::ordinary_arguments(Term& call) {
  if (sees(")") || (call.text == "COUNT" && accept("*"))) return;
  if (accept("DISTINCT")) {
    modifiers_of(call).is_distinct = true;
  } else if (!sees_any({")", ","}, 1)) {
    accept("ALL");
  }
  call.args = expressions();
  null_treatment(call);
  if (sees("ORDER")) modifiers_of(call).order = order_by();
}

Modifiers& Parser::modifiers_of(Term& call) {
  if (call.modifiers == nullptr) call.modifiers = &tree_.modifiers.emplace_back();
  return *call.modifiers;
}

void Parser::null_treatment(Term& call) {
  if (accept("IGNORE NULLS")) {
    modifiers_of(call).ignores_nulls = true;
  } else {
    accept("RESPECT NULLS");
  }
}

void Parser::call_suffixes(Term& call) {
  if (accept("WITHIN GROUP (")) {
    if (!sees("ORDER")) unexpected("ORDER BY");
    modifiers_of(call).order = order_by();
    expect(")");
  }
  if (accept("FILTER (")) {
    expect("WHERE");
    modifiers_of(call).filter = expression();
    expect(")");
  }
  null_treatment(call);
  if (accept("OVER")) modifiers_of(call).over = sees("(") ? over_clause() : OverClause{name("a window")};
}

OverClause Parser::over_clause() {
  OverClause over;
  expect("(");
  if (sees_name() && !sees_any({"PARTITION", "ROWS", "RANGE", "GROUPS"})) over.base = name("a window");
  if (accept("PARTITION")) {
    expect("BY");
    over.partition = expressions();
  }
  over.order = order_by();
  if (sees_any({"ROWS", "RANGE"})) {
    FrameClause& frame = over.frame.emplace(FrameClause{here()});
    frame.counts_rows = take().is("ROWS");
    const bool has_end = accept("BETWEEN");
    frame.from = frame_bound();
    if (has_end) {
      expect("AND");
      frame.to = frame_bound();
    }
    accept("EXCLUDE NO OTHERS");
  }
  if (sees_any({"GROUPS", "EXCLUDE"})) fail(here(), peek().text + " is not supported in a frame");
  expect(")");
  return over;
}

Bound Parser::frame_bound() {
  if (accept("UNBOUNDED PRECEDING")) return {Bound::Kind::unbounded_preceding};
  if (accept("UNBOUNDED FOLLOWING")) return {Bound::Kind::unbounded_following};
  if (accept("CURRENT ROW")) return {Bound::Kind::current_row};
  const Term* const offset = expression(Power::membership);
  if (!sees_any({"PRECEDING", "FOLLOWING"})) unexpected("PRECEDING or FOLLOWING", {"PRECEDING", "FOLLOWING"});
  return {take().is("PRECEDING") ? Bound::Kind::preceding : Bound::Kind::following, offset};
}

}  // namespace millrace::sql::syntax
