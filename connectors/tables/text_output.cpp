#include <millrace/connectors/formats/csv_writer.hpp>
#include <millrace/connectors/formats/json.hpp>
#include <millrace/connectors/tables/text_output.hpp>
#include <millrace/connectors/tables/text_table.hpp>
#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/schema/json_writer.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace millrace {
namespace tables {
namespace {

const void* view_change(const Layout& /*layout*/, const void* slot) {
  static const std::vector<std::string> names(sql::kChangeNames.begin(), sql::kChangeNames.end());
  return &names.at(static_cast<size_t>(static_cast<const Cell*>(slot)->integer()));
}

bool names_change(const Cell& text) {
  return !text.is_null() && std::count(sql::kChangeNames.begin(), sql::kChangeNames.end(), text.text()) > 0;
}

template <class Write>
RecordFormat line_by_line(const sql::Result& result, std::string description, std::string header, const Write& write) {
  return {std::move(description), std::move(header),
          [width = result.width(), write](const Batch& batch, size_t begin, size_t end, Encoder& out) {
            const sql::Records records(batch, width);
            for (size_t row = begin; row < end; ++row) {
              write(records[row], out);
              out.byte('\n');
            }
          }};
}

RecordFormat as_csv(const sql::Result& result, const CsvOptions& options) {
  // The operation is our own text, and as a formula could do nothing. Programs must find it as it is.
  const csv::Writer writer(output_layout(result), options, result.is_updating ? 1 : 0);
  // So is one that was read back, though anything else in that column is guarded.
  const bool has_read_op =
      !result.columns.empty() && result.columns[0].name == "op" && result.columns[0].type == sql::TypeId::varchar;
  const csv::Writer of_change(output_layout(result), options, 1);
  return line_by_line(result, fmt::format("csv separator={:d} guard={}", options.separator, options.guard_formulas),
                      options.header ? writer.header() + '\n' : "",
                      [writer, of_change, has_read_op](const Cell* record, Encoder& out) {
                        (has_read_op && names_change(*record) ? of_change : writer).write(record, out);
                      });
}

RecordFormat as_json(const sql::Result& result) {
  return line_by_line(result, "json", "", [layout = output_layout(result)](const Cell* record, Encoder& out) {
    write_json_line(layout, record, out);
  });
}

RecordFormat as_lines(const sql::Result& result) {
  if (result.columns.size() != 1 || result.is_updating) {
    throw GraphError("the format lines takes one column, of a result that does not update; csv and json take any");
  }
  return line_by_line(result, "lines", "",
                      [layout = sql::cell_layout(result.columns[0].type)](const Cell* record, Encoder& out) {
                        if (!record->is_null()) show_text(layout, record, out);
                      });
}

struct WriteText {
  std::string prefix;
  FileWriteOptions options;
  RecordFormat format;

  void expand(const AnyCollection& records) const { write_files(records, prefix, options, format); }
};

}  // namespace

Layout output_layout(const sql::Result& result) {
  Layout layout = sql::record_layout(result.columns);
  if (!result.is_updating) return layout;
  if (layout.type.schema.find("op")) throw GraphError("a changelog has its own column op; rename the query's with AS");
  layout.members.insert(layout.members.begin(),
                        {"op", result.columns.size() * sizeof(Cell), {.type = Kind::string, .view_slot = view_change}});
  return layout;
}

void write_to(const AnyCollection& records, const std::string& location, RecordFormat format,
              std::optional<Duration> roll_interval) {
  WriteText write{location, {.roll_interval = roll_interval}, std::move(format)};
  const std::optional<FileInfo> existing = write.options.files->info(location);
  if (!existing || existing->kind != FileInfo::Kind::stream) {
    write.options.suffix = format_named_by(location).extension;
    write.options.numbers_shards = write.options.suffix.empty() || !records.is_bounded();
    write.prefix.resize(location.size() - write.options.suffix.size());
  }
  records | write;
}

void write_rows(const sql::Result& result, const std::string& location, const TextProperties& properties) {
  const NamedFormat named = format_named_by(location);
  const Format format = properties.format.value_or(named.format.value_or(Format::csv));
  if (format > Format::lines) {
    throw GraphError(fmt::format("the format {} is only read; csv, json and lines are written", name_of(format)));
  }
  if (!properties.encoding.empty() && fold_name(properties.encoding) != "utf8") {
    throw GraphError("text is written in UTF-8 only; leave the property encoding out");
  }
  CsvOptions csv = properties.csv;
  if (csv.decimal_mark == ',')
    throw GraphError("numbers are written with a point; leave the property decimal_mark out");
  if (csv.separator == '\0') csv.separator = named.separator;
  csv.header = properties.header.value_or(true);
  write_to(result.records, location,
           format == Format::csv    ? as_csv(result, csv)
           : format == Format::json ? as_json(result)
                                    : as_lines(result),
           properties.roll_interval);
}

std::string shards_of(const std::string& location) {
  const std::string extension = format_named_by(location).extension;
  // The empty alternative is the name itself.
  const std::string shard = fmt::format("-{0}-of-{0}", "[0-9][0-9][0-9][0-9][0-9]");
  return fmt::format("{0}{{{1},{2}*{1}}}{3}", location.substr(0, location.size() - extension.size()), shard,
                     location.ends_with('/') ? "at-" : ",-at-", extension);
}

}  // namespace tables

void print_result(const sql::Result& result, PrintFormat format) {
  tables::write_rows(result, "-", {.format = format == PrintFormat::csv ? tables::Format::csv : tables::Format::json});
}

}  // namespace millrace
