#include <millrace/engine/sql/syntax/parser.hpp>

#include <algorithm>
#include <utility>

namespace millrace::sql::syntax {

using Kind = Relation::Kind;

Relation& Parser::add_relation(Kind kind) {
  return tree_.relations.emplace_back(Relation{.kind = kind, .name = {.at = here()}});
}

Relation* Parser::from_clause() {
  constexpr size_t kMaxJoins = 200;
  const Level level(*this);
  Relation& joined = add_relation(Kind::joined);
  Relation* const first = relation();
  joined.input = first;
  while (auto join = join_clause()) {
    joined.joins.push_back(*std::move(join));
    if (joined.joins.size() > kMaxJoins) fail(here(), "a FROM has at most " + std::to_string(kMaxJoins) + " joins");
    regroup_after_comma(joined.joins);
  }
  return joined.joins.empty() ? first : &joined;
}

/// A comma binds less tightly than JOIN. That changes the result only for some joins, and the others are left in one
/// list, where they see all the tables before them.
void Parser::regroup_after_comma(std::vector<JoinClause>& joins) {
  const JoinClause& last = joins.back();
  if (last.kind != JoinClause::Kind::right && last.kind != JoinClause::Kind::full && !last.is_natural &&
      last.shared.empty())
    return;
  const auto comma = std::find_if(joins.rbegin(), joins.rend(),
                                  [](const JoinClause& join) { return join.kind == JoinClause::Kind::comma; });
  if (comma == joins.rend() || comma->right->is_lateral) return;
  Relation& group = add_relation(Kind::joined);
  group.name.at = comma->at;
  group.input = std::exchange(comma->right, &group);
  group.joins.assign(comma.base(), joins.end());
  joins.erase(comma.base(), joins.end());
}

std::optional<JoinClause> Parser::join_clause() {
  JoinClause join{.at = here()};
  bool needs_condition = false;
  if (accept(",")) {
    join.kind = JoinClause::Kind::comma;
  } else if (!accept("CROSS JOIN")) {
    if (sees_any({"SEMI", "ANTI", "ASOF"})) fail(here(), peek().text + " JOIN is not supported; use a subquery");
    if (!sees_any({"JOIN", "NATURAL", "INNER", "LEFT", "RIGHT", "FULL"})) return std::nullopt;
    join.is_natural = accept("NATURAL");
    if (accept("LEFT")) {
      join.kind = JoinClause::Kind::left;
    } else if (accept("RIGHT")) {
      join.kind = JoinClause::Kind::right;
    } else if (accept("FULL")) {
      join.kind = JoinClause::Kind::full;
    }
    accept(join.kind == JoinClause::Kind::inner ? "INNER" : "OUTER");
    expect("JOIN");
    needs_condition = !join.is_natural;
  }
  join.right = relation();
  if (!needs_condition) return join;
  if (accept("USING")) {
    join.shared = names();
  } else if (accept("ON")) {
    join.on = expression();
  } else if (join.right->kind != Kind::unnest) {
    unexpected("ON or USING", {"USING"});
  }
  return join;
}

Relation* Parser::relation() {
  const bool is_lateral = accept("LATERAL");
  Relation* const item = bare_relation();
  item->is_lateral = item->is_lateral || is_lateral;
  if (accept("FOR SYSTEM_TIME AS OF")) item->as_of = expression();
  if (auto given = alias()) {
    item->alias = std::move(given);
    if (sees("(")) item->column_aliases = names();
  }
  return item;
}

Relation* Parser::bare_relation() {
  if (sees("( VALUES") || (sees("(") && sees_query(1))) {
    Relation& derived = add_relation(Kind::query);
    derived.query = query_in_parentheses();
    return &derived;
  }
  const bool wraps_function = accept("TABLE (");
  if (wraps_function || accept("(")) {
    Relation* const inner = wraps_function ? table_function() : from_clause();
    expect(")");
    return inner;
  }
  return sees(Token::Kind::word) && peek(1).is("(") ? table_function() : table_or_location();
}

Relation* Parser::table_or_location() {
  Relation& table = add_relation(sees(Token::Kind::string) ? Kind::location : Kind::table);
  table.name.text = table.kind == Kind::location ? take().text : name("a table, or a location in single quotes").text;
  if (table.kind == Kind::table && sees_any({".", "/"})) {
    fail(table.name.at, "a table's name has one part; a file's path goes in single quotes");
  }
  return &table;
}

Relation* Parser::table_function() {
  const Level level(*this);
  const Words functions{"UNNEST", "TUMBLE", "HOP", "SESSION"};
  if (!sees_any(functions)) unexpected("a table, UNNEST, TUMBLE, HOP or SESSION", functions);
  Relation& result = add_relation(sees("UNNEST") ? Kind::unnest : Kind::windows);
  result.name.text = take().text;
  expect("(");
  if (result.kind == Kind::unnest) {
    result.is_lateral = true;
    result.args.push_back(expression());
  } else {
    window_arguments(result);
  }
  expect(")");
  result.has_ordinality = result.kind == Kind::unnest && accept("WITH ORDINALITY");
  return &result;
}

void Parser::window_arguments(Relation& windows) {
  std::vector<std::string_view> intervals{"SIZE", "OFFSET"};
  if (windows.name.text == "HOP") intervals.insert(intervals.begin(), "SLIDE");
  if (windows.name.text == "SESSION") intervals = {"GAP"};
  windows.args.resize(intervals.size());
  bool has_time = false;
  do {
    const size_t at = here();
    std::string label;
    if (peek(1).is("=>")) {
      label = take().text;
      take();
    }
    if (label == "DATA" || (label.empty() && windows.input == nullptr)) {
      accept("TABLE");
      windows.input = bare_relation();
      if (accept("PARTITION BY")) windows.keys = sees("(") ? names() : Names{name("a column's name")};
    } else if (accept("DESCRIPTOR")) {
      Names columns = names();
      if (has_time || label == "KEY") {
        windows.keys = std::move(columns);
      } else {
        if (columns.size() > 1) fail(columns[1].at, "windows go by one time column");
        windows.time = columns[0];
        has_time = true;
      }
    } else if (!has_time && label.empty()) {
      unexpected("DESCRIPTOR(time column)");
    } else {
      if (label == "SIZE" && windows.name.text == "SESSION") label = "GAP";
      const size_t slot = label.empty()
                              ? std::find(windows.args.begin(), windows.args.end(), nullptr) - windows.args.begin()
                              : std::find(intervals.begin(), intervals.end(), label) - intervals.begin();
      if (slot == intervals.size() || windows.args[slot] != nullptr)
        fail(at, windows.name.text + " has no such argument");
      windows.args[slot] = expression();
    }
  } while (accept(","));
  if (intervals.back() == "OFFSET" && windows.args.back() == nullptr) windows.args.pop_back();
  if (windows.input == nullptr || !has_time) fail(windows.name.at, "this needs a table and DESCRIPTOR(time column)");
  for (size_t i = 0; i < windows.args.size(); ++i) {
    if (windows.args[i] == nullptr) fail(here(), "the window's " + std::string(intervals[i]) + " is missing");
  }
  if (!windows.keys.empty() && windows.name.text != "SESSION") fail(windows.keys[0].at, "only SESSION takes keys");
}

}  // namespace millrace::sql::syntax
