#include <millrace/engine/sql/expr/functions.hpp>

#include "support/files.hpp"
#include "support/sql/run_sql.hpp"

#include <doctest/doctest.h>

#include <set>
#include <sstream>
#include <utility>

// Each line of a file in cases/ is `expressions => their row`, or `expression !> part of its error`.

namespace {

std::string outcome_of(const std::string& expressions) {
  try {
    return "=> " + support::run_sql("SELECT " + expressions).lines().at(0);
  } catch (const mr::Error& error) {
    // The next lines of a message quote the query, which proves nothing.
    const std::string message = error.what();
    return "!> " + message.substr(0, message.find('\n'));
  }
}

void check_case(const std::string& line) {
  const size_t mark = std::min(line.find(" => "), line.find(" !> "));
  REQUIRE(mark != std::string::npos);
  const std::string outcome = outcome_of(line.substr(0, mark));
  const bool is_right = line[mark + 1] == '='
                            ? outcome == line.substr(mark + 1)
                            : outcome[0] == '!' && outcome.find(line.substr(mark + 4)) != std::string::npos;
  CHECK_MESSAGE(is_right, line, "\n  gave ", outcome);
}

}  // namespace

TEST_CASE("functions give the results and errors that are written down") {
  size_t count = 0;
  for (const auto& file : std::filesystem::directory_iterator(MILLRACE_CASES_DIR)) {
    std::istringstream lines(support::read_file(file));
    for (std::string line; std::getline(lines, line);) {
      if (line.empty() || line[0] == '#') continue;
      check_case(line);
      ++count;
    }
  }
  CHECK(count > 100);
}

TEST_CASE("the reference names every function") {
  const std::string page = support::read_file(MILLRACE_CASES_DIR "/../../../docs/sql-functions.md");
  std::set<std::string> words;
  std::string word;
  for (const char c : page) {
    if ((c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_') {
      word += c;
    } else {
      words.insert(std::exchange(word, ""));
    }
  }
  for (const std::string& name : mr::sql::function_names()) CHECK_MESSAGE(words.contains(name), name);
}
