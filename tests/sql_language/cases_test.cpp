// Runs the files under cases/. Empty lines divide one into cases, each of which is SQL and then what it must give:
//
//   > 1|a      a row, in any order          >> 1|a     a row, in this order
//   > (none)   no rows                      = a|b      the names of the columns
//   ! 1:8: x   an error that has this text. A position counts from the case's first line.
//
// A case that expects nothing is run before each later one of its file, and tables.sql before all.

#include "support/files.hpp"
#include "support/sql/run_sql.hpp"

#include <doctest/doctest.h>
#include <fmt/format.h>

#include <algorithm>
#include <sstream>

namespace {

struct Case {
  std::string sql;
  support::Lines rows;
  bool is_ordered = false;
  std::optional<std::string> names;
  std::optional<std::string> error;
  bool expects = false;
};

std::vector<Case> read_cases(const std::filesystem::path& path) {
  std::vector<Case> cases(1);
  std::istringstream file(support::read_file(path));
  for (std::string line; std::getline(file, line);) {
    Case& last = cases.back();
    const std::string mark = line.substr(0, line.find(' '));
    const std::string rest = line.substr(std::min(mark.size() + 1, line.size()));
    if (line.empty()) {
      cases.emplace_back();
    } else if (mark == ">" || mark == ">>" || mark == "=" || mark == "!") {
      last.expects = true;
      last.is_ordered = last.is_ordered || mark == ">>";
      if (mark == "=") last.names = rest;
      if (mark == "!") last.error = rest;
      if (mark[0] == '>' && rest != "(none)") last.rows.push_back(rest);
    } else {
      last.sql += line + '\n';
    }
  }
  return cases;
}

std::string joined(const support::Lines& lines) { return fmt::format("{}", fmt::join(lines, "\n")); }

void check(Case expected, const std::string& prelude) {
  INFO(expected.sql);
  support::SqlOutput output;
  try {
    output = support::run_sql(prelude + expected.sql);
  } catch (const mr::Error& error) {
    std::string message = error.what();
    constexpr std::string_view kOrigin = "query:";
    if (message.starts_with(kOrigin)) {
      size_t digits = 0;
      const long line = std::stol(message.substr(kOrigin.size()), &digits);
      message.replace(0, kOrigin.size() + digits,
                      std::to_string(line - std::count(prelude.begin(), prelude.end(), '\n')));
    }
    CHECK_MESSAGE((expected.error && message.find(*expected.error) != std::string::npos), message);
    return;
  }
  CHECK_MESSAGE(!expected.error, "it did not fail");
  if (expected.error) return;
  support::Lines names;
  for (const mr::sql::Column& column : output.columns) names.push_back(column.name);
  if (expected.names) CHECK(fmt::format("{}", fmt::join(names, "|")) == *expected.names);
  if (!expected.is_ordered) std::sort(expected.rows.begin(), expected.rows.end());
  CHECK(joined(expected.is_ordered ? output.lines() : output.sorted()) == joined(expected.rows));
}

void check_file(const std::string& name) {
  const std::filesystem::path folder = MILLRACE_SQL_CASES;
  std::string prelude = support::read_file(folder / "tables.sql");
  size_t count = 0;
  for (const Case& each : read_cases(folder / (name + ".sql"))) {
    if (each.expects) {
      check(each, prelude);
      ++count;
    } else {
      prelude += each.sql;
    }
  }
  CHECK(count > 0);
}

}  // namespace

TEST_CASE("names") { check_file("names"); }
TEST_CASE("expressions") { check_file("expressions"); }
TEST_CASE("groups") { check_file("groups"); }
TEST_CASE("joins") { check_file("joins"); }
TEST_CASE("subqueries") { check_file("subqueries"); }
TEST_CASE("queries") { check_file("queries"); }
TEST_CASE("over") { check_file("over"); }
TEST_CASE("windows") { check_file("windows"); }
TEST_CASE("statements") { check_file("statements"); }
