#include "report.hpp"

#include <millrace/connectors/formats/json.hpp>
#include <millrace/connectors/formats/utf8.hpp>
#include <millrace/engine/monitor/figures.hpp>
#include <millrace/engine/schema/layout_of.hpp>

#include "../grid.hpp"

#include <fmt/core.h>

namespace millrace::cli {

BOOST_DESCRIBE_STRUCT(CheckpointReport, (), (job_id, written, bytes))
BOOST_DESCRIBE_STRUCT(Report::Position, (), (transform, input, partition, offset, words))
BOOST_DESCRIBE_STRUCT(Report::Transform, (), (name, state_bytes, watermark, finished))
BOOST_DESCRIBE_STRUCT(Report::Example, (), (reason, origin, record))
BOOST_DESCRIBE_STRUCT(Report::Rejects, (), (transform, kind, reason, count, examples))
BOOST_DESCRIBE_STRUCT(Report, (), (directory, process, checkpoint, positions, transforms, rejects, problems))

namespace {

/// Tables leave out the rest of a source's files and of the reasons, and cut long records. JSON has all.
constexpr size_t kMostRows = 50;
constexpr size_t kWidestRecord = 200;

using Row = std::vector<std::string>;

std::string size_text(int64_t bytes) { return monitor::rough_size(static_cast<double>(bytes)); }

std::string table(const Row& names, const std::vector<Row>& rows) {
  if (rows.empty()) return "";
  sql::Columns columns;
  for (const std::string& name : names) columns.push_back({name, sql::TypeId::varchar});
  Grid grid(columns);
  StringArena arena;
  std::vector<Grid::Row> shown;
  shown.reserve(rows.size());
  for (const Row& row : rows) {
    std::vector<Cell> cells;
    cells.reserve(row.size());
    for (const std::string& text : row) cells.push_back(Cell::of_text(arena.store(text)));
    shown.push_back(grid.take(cells.data()));
  }
  std::string text = fmt::format("\n{}\n{}\n", grid.header(), grid.rule());
  for (const Grid::Row& row : shown) text += grid.line(row) + '\n';
  return text;
}

std::string heading(const Report& report) {
  std::string text = "Job directory: " + show(report.directory).text;
  if (report.process) text += fmt::format(", in use by process {}", *report.process);
  if (!report.checkpoint)
    return text + (report.problems.empty() ? "\nCheckpoint: none\n" : "\nCheckpoint: none that can be read\n");
  const CheckpointReport& checkpoint = *report.checkpoint;
  return text +
         fmt::format("\nCheckpoint: {}, written {}\n", size_text(checkpoint.bytes), to_string(checkpoint.written));
}

std::string positions(const Report& report) {
  std::vector<Row> rows;
  const std::vector<Report::Position>& all = report.positions;
  for (size_t first = 0, end = 0; first < all.size(); first = end) {
    for (; end < all.size() && all[end].transform == all[first].transform; ++end) {
      if (end - first < kMostRows) rows.push_back({all[end].transform, all[end].input, all[end].words});
    }
    if (end - first > kMostRows)
      rows.push_back({all[first].transform, fmt::format("and {} more", end - first - kMostRows), "..."});
  }
  return table({"source", "input", "position"}, rows);
}

std::string transforms(const Report& report) {
  std::vector<Row> rows;
  for (const Report::Transform& transform : report.transforms) {
    if (transform.finished && transform.state_bytes == 0) continue;
    const char* const otherwise = transform.finished ? "finished" : "none";
    rows.push_back({transform.name, size_text(transform.state_bytes),
                    transform.watermark ? to_string(*transform.watermark) : otherwise});
  }
  return table({"transform", "state", "watermark"}, rows);
}

std::string rejects(const Report& report) {
  int64_t total = 0;
  for (const Report::Rejects& group : report.rejects) total += group.count;
  std::string text = total == 0 ? "\nRejects: none\n" : fmt::format("\nRejects: {}\n", total);
  for (const Report::Rejects& group : std::span(report.rejects).first(std::min(kMostRows, report.rejects.size()))) {
    text += fmt::format("  {} {} in {}: {}\n", group.count, group.kind, show(group.transform).text,
                        show(group.reason).text);
    for (const Report::Example& example : group.examples) {
      text += fmt::format("      {}{}{}\n", show(example.origin).text, example.origin.empty() ? "" : ": ",
                          show(example.record, kWidestRecord).text);
    }
  }
  if (report.rejects.size() > kMostRows)
    text += fmt::format("  and {} more reasons\n", report.rejects.size() - kMostRows);
  return text;
}

/// JSON holds only UTF-8, so other text goes as a table shows it.
template <class T>
void make_unicode(T& value) {
  if constexpr (std::is_same_v<T, std::string>) {
    if (!detail::is_utf8(value)) value = show(value).text;
  } else if constexpr (requires { value.has_value(); }) {
    if (value) make_unicode(*value);
  } else if constexpr (requires { value.begin(); }) {
    for (auto& item : value) make_unicode(item);
  } else if constexpr (boost::describe::has_describe_members<T>::value) {
    boost::mp11::mp_for_each<boost::describe::describe_members<T, boost::describe::mod_public>>(
        [&](auto member) { make_unicode(value.*member.pointer); });
  }
}

}  // namespace

std::string as_tables(const Report& report) {
  std::string text = heading(report) + positions(report) + transforms(report) + rejects(report);
  if (!report.problems.empty()) text += "\nProblems:\n";
  for (const std::string& problem : report.problems) text += "  " + show(problem).text + '\n';
  return text;
}

std::string as_json(const Report& report) {
  Report plain = report;
  make_unicode(plain);
  return json_text(plain) + '\n';
}

}  // namespace millrace::cli
