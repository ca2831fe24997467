#include <millrace/engine/sql/syntax/parser.hpp>

#include <algorithm>

namespace millrace::sql::syntax {

using Kind = Statement::Kind;

Tree::Tree(std::string text, std::string origin) : source(std::move(text), std::move(origin)) {
  statements = Parser(*this).statements();
}

std::vector<Statement> Parser::statements() {
  std::vector<Statement> all;
  while (!sees(Token::Kind::end)) {
    if (accept(";")) continue;
    all.push_back(statement());
    if (!sees(";") && !sees(Token::Kind::end)) unexpected_after_query("the end of the statement");
  }
  return all;
}

Statement Parser::statement() {
  Statement statement{.at = here()};
  statement.is_explained = accept("EXPLAIN PLAN FOR") || accept("EXPLAIN");
  if (accept("INSERT")) {
    insert(statement);
  } else if (statement.is_explained || sees_any({"SELECT", "WITH", "VALUES", "TABLE", "("})) {
    statement.subject.query = query();
  } else if (accept("CREATE")) {
    create(statement);
  } else if (accept("DROP")) {
    statement.kind = sees("VIEW") ? Kind::drop_view : Kind::drop_table;
    if (!accept("VIEW") && !accept("TABLE") && !accept("EXTERNAL TABLE")) unexpected("TABLE or VIEW");
    statement.is_conditional = accept("IF EXISTS");
    statement.subject.name = name("a name");
  } else if (accept("DESCRIBE") || accept("DESC")) {
    statement.kind = Kind::describe;
    statement.subject.query = sees("(") || sees_query() ? query() : all_of(table_or_location());
  } else if (accept("SHOW")) {
    statement.kind = Kind::show_tables;
    expect("TABLES");
  } else {
    unexpected("a statement", {"SELECT", "WITH", "VALUES", "INSERT", "CREATE", "DROP", "EXPLAIN", "DESCRIBE", "SHOW"});
  }
  return statement;
}

void Parser::insert(Statement& statement) {
  statement.kind = Kind::insert;
  statement.replaces = accept("OVERWRITE");
  if (!statement.replaces) expect("INTO");
  statement.target = table_or_location();
  if (sees("(") && !sees_query(1)) statement.subject.columns = names();
  statement.subject.query = query();
}

void Parser::create(Statement& statement) {
  statement.replaces = accept("OR REPLACE");
  if (!accept("TEMPORARY")) accept("TEMP");
  statement.kind = sees("VIEW") ? Kind::create_view : Kind::create_table;
  if (!accept("VIEW") && !accept("TABLE") && !accept("EXTERNAL TABLE")) unexpected("EXTERNAL TABLE or VIEW");
  statement.is_conditional = accept("IF NOT EXISTS");
  statement.subject.name = name("a name");
  if (statement.kind == Kind::create_view) {
    if (sees("(")) statement.subject.columns = names();
    expect("AS");
    statement.subject.query = query();
    return;
  }
  if (accept("(")) {
    do {
      table_element(statement.table);
    } while (accept(","));
    expect(")");
  }
  table_options(statement.table);
}

void Parser::table_element(TableClauses& table) {
  const size_t at = here();
  if (accept("PRIMARY KEY")) return primary_key(table, at, names());
  if (accept("WATERMARK FOR")) {
    if (table.watermark != nullptr) fail(at, "a table has only one WATERMARK");
    table.time = any_name("a column's name");
    expect("AS");
    table.watermark = expression();
    return;
  }
  ColumnClause& column = table.columns.emplace_back(ColumnClause{any_name("a column's name")});
  if (accept("AS")) {
    column.computed = expression();
  } else {
    column.type = type();
  }
  for (;;) {
    if (accept("COMMENT")) {
      string("a comment");
    } else if (column.computed == nullptr && accept("NOT NULL")) {
      column.is_required = true;
    } else if (accept("PRIMARY KEY")) {
      primary_key(table, at, {column.name});
    } else if (!accept("NULL")) {
      return;
    }
  }
}

void Parser::primary_key(TableClauses& table, size_t at, Names columns) {
  if (!table.primary_key.empty())
    fail(at, "a table has only one PRIMARY KEY; for two columns write PRIMARY KEY (a, b)");
  table.primary_key = std::move(columns);
  accept("NOT ENFORCED");
}

void Parser::table_options(TableClauses& table) {
  std::vector<std::string> seen;
  const Words options{"TYPE", "COMMENT", "LOCATION", "TBLPROPERTIES"};
  while (!sees(";") && !sees(Token::Kind::end)) {
    if (sees("AS")) fail(here(), "a table holds no rows of its own; use CREATE VIEW, or INSERT INTO a location");
    if (!sees_any(options)) unexpected("TYPE, LOCATION or TBLPROPERTIES", options);
    if (std::find(seen.begin(), seen.end(), peek().text) != seen.end()) fail(here(), peek().text + " is given twice");
    const std::string& option = seen.emplace_back(take().text);
    if (option == "TYPE") {
      const size_t at = here();
      table.type = sees(Token::Kind::string) ? Name{take().text, at} : name("a table type");
    } else if (option == "LOCATION") {
      table.location = string("a location");
    } else if (option == "TBLPROPERTIES") {
      table.properties = string("a JSON object");
    } else {
      string("a comment");
    }
  }
}

}  // namespace millrace::sql::syntax
