#include <millrace/engine/schema/json_writer.hpp>

#include "support/sql/run_sql.hpp"

#include <iostream>

// Usage: test_query_runner THREADS [EXPERIMENT...]
//
// Reads commands, each ended by a zero byte. `TABLE name estimate query` keeps a query's rows as a table; an estimate
// of 0 is none. Anything else is a query, answered by a line of JSON: {"types": [...], "rows": [...]} or {"error":
// ...}.

namespace {

void write_list(const std::vector<std::string>& texts, mr::Encoder& out) {
  out.byte('[');
  for (const std::string& text : texts) {
    if (&text != texts.data()) out.byte(',');
    mr::write_json_string(text, out);
  }
  out.byte(']');
}

void answer(const std::string& query, const support::SqlSetup& setup, mr::Encoder& out) {
  try {
    const support::SqlOutput output = support::run_sql(query, setup);
    std::vector<std::string> types;
    types.reserve(output.columns.size());
    for (const mr::sql::Column& column : output.columns) types.push_back(to_string(column.type));
    out.raw(R"({"types":)");
    write_list(types, out);
    out.raw(R"(,"rows":)");
    write_list(output.lines(), out);
  } catch (const mr::Error& error) {
    out.raw(R"({"error":)");
    mr::write_json_string(error.what(), out);
  }
  out.byte('}');
}

void add_table(const std::string& command, support::SqlSetup& setup) {
  const size_t name = command.find(' ') + 1;
  const size_t number = command.find(' ', name) + 1;
  const double estimate = std::stod(command.substr(number));
  setup.catalog.tables[command.substr(name, number - 1 - name)] = support::finite_table(
      command.substr(command.find(' ', number)), SIZE_MAX, estimate > 0 ? std::optional(estimate) : std::nullopt);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  support::SqlSetup setup;
  setup.options.threads = std::stoi(argv[1]);
  setup.options.experiments.assign(argv + 2, argv + argc);
  for (std::string command; std::getline(std::cin, command, '\0');) {
    if (command.starts_with("TABLE ")) {
      add_table(command, setup);
      continue;
    }
    mr::Encoder out;
    answer(command, setup, out);
    // If the next query ends the process, the answers so far tell which it was.
    std::cout << out.view() << '\n' << std::flush;
  }
}
