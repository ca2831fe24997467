#pragma once

#include <millrace/connectors/tables/text_table.hpp>

#include "support/files.hpp"
#include "support/sql/run_sql.hpp"

#include <doctest/doctest.h>

/// Files to query. In SQL, `$` stands for the folder and a slash.
class Folder {
 public:
  Folder() = default;
  Folder(const std::string& name, const std::string& contents) { add(name, contents); }

  void add(const std::string& name, const std::string& contents) const {
    support::write_file(folder_ / name, contents);
  }
  std::string read(const std::string& name) const { return support::read_file(folder_ / name); }
  std::string path(const std::string& name) const { return folder_ / name; }

  support::SqlOutput run(std::string script, support::SqlSetup setup = {}) const {
    for (size_t at = script.find('$'); at != std::string::npos; at = script.find('$', at)) {
      script.replace(at, 1, folder_ / "");
    }
    setup.catalog.table_types.push_back(mr::text_table_type());
    return support::run_sql(script, setup);
  }

  /// The rows, each followed by a line end.
  std::string rows(const std::string& script) const { return joined(run(script)); }
  /// The same below a line of the columns.
  std::string table(const std::string& script) const {
    const support::SqlOutput output = run(script);
    const std::string type = to_string(mr::sql::Type::row(output.columns));
    return type.substr(4, type.size() - 5) + '\n' + joined(output);
  }
  std::string error(const std::string& script) const {
    try {
      return "no error, but " + rows(script);
    } catch (const mr::Error& error) {
      return error.what();
    }
  }

 private:
  static std::string joined(const support::SqlOutput& output) {
    std::string text;
    for (const std::string& line : output.lines()) text += line + '\n';
    return text;
  }

  support::TempDir folder_;
};

#define CHECK_SAYS(message, part)                      \
  do {                                                 \
    const std::string& said = (message);               \
    CHECK_MESSAGE(said.find(part) != said.npos, said); \
  } while (false)
