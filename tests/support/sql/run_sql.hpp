#pragma once

#include <millrace/engine/options/pipeline_options.hpp>
#include <millrace/engine/sql/session.hpp>

#include <string>
#include <vector>

namespace support {

using Lines = std::vector<std::string>;

struct SqlSetup {
  mr::PipelineOptions options{.threads = 2, .log_level = mr::LogLevel::error};
  mr::sql::Catalog catalog;
  mr::sql::Settings settings;
};

/// What a query gave, in order.
struct SqlOutput {
  struct Row {
    /// Its cells, as show_text() writes them, between `|`: `1|a|NULL|[1,2]|2024-01-01T00:00:00Z`.
    std::string text;
    mr::sql::Change change = mr::sql::Change::insert;
    /// The job's processing time in milliseconds. With one stream_table(), the number of its events so far.
    int64_t clock = 0;
  };

  mr::sql::Columns columns;
  bool is_updating = false;
  std::vector<Row> rows;
  /// Records that were set aside as bad or late. Only of a job that ran without restarts.
  int64_t rejects = 0;

  /// Those of an updating result start with their change: `+I|1|a`.
  Lines lines() const;
  /// The sorted rows that the changes up to a clock add up to. Throws if one goes that is not there.
  Lines sorted(int64_t clock = INT64_MAX) const;
};

/// Runs the statements in turn, each to its end through any restarts, and gives the output of the last. Errors are
/// thrown.
SqlOutput run_sql(const std::string& script, const SqlSetup& setup = {});

/// An endless table that plays the rows of a finite query, such as `SELECT * FROM (VALUES ...) AS t(a, b)`, in order:
/// `per_event` at a time, each event with all its effects before the next. The clock moves 1 ms before each event and
/// once more after the last, and then the input ends.
mr::sql::TablePtr stream_table(const std::string& query, size_t per_event = 1);
/// The first rows of such a query as a finite table. The planner is told `estimate`.
mr::sql::TablePtr finite_table(const std::string& query, size_t count = SIZE_MAX, std::optional<double> estimate = {});
/// Makes a table's rows available as `CREATE EXTERNAL TABLE t (WATERMARK FOR ...) TYPE name`, where `name` is this.
void add_table_type(SqlSetup& setup, const std::string& name, const mr::sql::TablePtr& table);

/// support::hard_ways(), and one with a restart after every step. Each is good for one run_sql().
std::vector<mr::PipelineOptions> hard_sql_ways();

}  // namespace support
