#include <millrace/connectors/formats/csv_reader.hpp>
#include <millrace/connectors/formats/json_rows.hpp>
#include <millrace/connectors/formats/log_columns.hpp>
#include <millrace/connectors/formats/records.hpp>
#include <millrace/connectors/formats/utf8.hpp>
#include <millrace/connectors/tables/row_format.hpp>
#include <millrace/engine/base/wording.hpp>

#include <fmt/format.h>

namespace millrace::tables {
namespace {

sql::Columns columns_at(const sql::Columns& columns, const std::vector<sql::Wanted>& wanted) {
  sql::Columns some;
  some.reserve(wanted.size());
  for (const sql::Wanted& one : wanted) some.push_back(columns[one.position]);
  return some;
}

std::string quoted(std::string_view text, char quote) {
  std::string result(1, quote);
  for (const char c : printable(text)) result.append(c == quote ? 2 : 1, c);
  return result + quote;
}

/// What all the files of one read share.
struct Plan {
  Plan(const sql::TableDefinition& definition, const TextProperties& properties, TextShape its_shape,
       const std::vector<sql::Wanted>& wanted, std::string_view type)
      : table(fmt::format("TYPE {} LOCATION {}", type, quoted(definition.location, '\''))),
        shape(std::move(its_shape)),
        rows(shape, wanted, definition.not_null),
        all_columns(sql::record_layout(shape.columns)),
        options(shape.options(properties)),
        rules(options.rules()) {
    rules.types_are_guessed = shape.is_guessed;
    if (shape.format <= Format::lines) return;
    log = properties.log_format(shape.format);
    TextRules log_rules = log->time_rules().text;
    log_rules.date_order = rules.date_order;
    log_rules.types_are_guessed = shape.is_guessed;
    if (shape.format == Format::logfmt && rows.is_whole()) log = log->refusing_other_keys();
    log = log->with_rules(log_rules);
    const logs::Reader trial(*log, rows.layout());
  }

  /// What a user of SQL can do about a bad record.
  std::string advice(std::string_view cause) const {
    constexpr std::array<std::pair<std::string_view, std::string_view>, 3> kSettings{
        {{"date_order", "day_first"}, {"decimal_mark", ","}, {"epoch_unit", "seconds"}}};
    for (const auto& [name, example] : kSettings) {
      if (!cause.ends_with(name)) continue;
      return fmt::format(R"(, as in CREATE EXTERNAL TABLE t {}{} TBLPROPERTIES '{{"{}": "{}"}}')",
                         shape.is_guessed ? "" : "(...) ", table, name, example);
    }
    constexpr std::string_view kField = "field \"";
    if (!shape.is_guessed || !cause.starts_with(kField)) return {};
    cause.remove_prefix(kField.size());
    std::string_view column = cause.substr(0, cause.find("\": "));
    if (!all_columns.type.schema.find(column)) column = column.substr(0, column.find_first_of(".["));
    return fmt::format(
        "; the columns were inferred from a sample, so declare them, as in CREATE EXTERNAL TABLE t ({} VARCHAR, ...) "
        "{}",
        quoted(column, '"'), table);
  }

  /// Runs `read(record, slot)` as detail::decode_records() does, with cells that point into the records.
  template <class Read>
  void decode(const Batch& records, NodeContext& context, Read read) const {
    const std::string_view* const texts = records.values<std::string>();
    CellStorage storage(context.output().arena());
    storage.borrow_from({texts[0].begin(), texts[records.size - 1].end()});
    detail::decode_records(records, context, [&](std::string_view record, void* slot) {
      try {
        return read(record, slot);
      } catch (const BadRecord& error) {
        throw BadRecord(error.what() + advice(error.what()));
      }
    });
  }

  /// How a statement would name it.
  std::string table;
  TextShape shape;
  WantedRows rows;
  Layout all_columns;
  CsvOptions options;
  TextRules rules;
  std::optional<LogFormat> log;
  mutable detail::ReaderPool<JsonRows> json_readers;
};

using PlanPtr = std::shared_ptr<const Plan>;

class CsvDecoder final : public FileDecoder {
 public:
  explicit CsvDecoder(PlanPtr plan)
      : plan_(std::move(plan)),
        header_(plan_->all_columns, plan_->options,
                {.may_be_absent = !plan_->shape.header,
                 .is_inferred = plan_->shape.is_guessed,
                 .refuses_other_columns = plan_->rows.is_whole()}) {}

  std::shared_ptr<const Framing> framing() const override { return csv::framing(plan_->options.separator); }
  bool take_header(std::string_view& records) override { return header_.take(records); }
  void end_file() const override { header_.finish(); }

  void decode(const Batch& records, NodeContext& context) const override {
    csv::Reader reader(header_, plan_->rows.layout(), plan_->rows.positions());
    reader.expect({records.values<std::string>(), records.size});
    plan_->decode(records, context, [&](std::string_view record, void* slot) { return reader.read(record, slot); });
  }

 private:
  PlanPtr plan_;
  csv::Header header_;
};

/// Of the formats that have a row on each line, and no header.
class LineDecoder final : public FileDecoder {
 public:
  explicit LineDecoder(PlanPtr plan) : plan_(std::move(plan)) {}

  void decode(const Batch& records, NodeContext& context) const override {
    const Plan& plan = *plan_;
    const Layout& layout = plan.rows.layout();
    if (plan.log) {
      logs::Reader reader(*plan.log, layout);
      plan.decode(records, context, [&](std::string_view line, void* slot) { return reader.read(line, slot); });
    } else if (plan.shape.format == Format::json) {
      plan.json_readers.lend([&] { return std::make_unique<JsonRows>(layout, plan.rules, plan.rows.whole_rows()); },
                             [&](JsonRows& reader) {
                               plan.decode(records, context, [&](std::string_view line, void* slot) {
                                 return reader.read_line(line, slot);
                               });
                             });
    } else {
      plan.decode(records, context, [](std::string_view line, void* slot) {
        Layout::store(Cell::of_text(line), slot);
        return true;
      });
    }
  }

 private:
  PlanPtr plan_;
};

/// Reads records that stand alone.
class MessageReader {
 public:
  explicit MessageReader(PlanPtr plan) : plan_(std::move(plan)) {
    const Layout& layout = plan_->rows.layout();
    if (plan_->log) {
      log_.emplace(*plan_->log, layout);
    } else if (plan_->shape.format == Format::json) {
      json_.emplace(layout, plan_->rules, plan_->rows.whole_rows());
    } else if (plan_->shape.format == Format::csv) {
      std::string_view nothing;
      csv::Header& header = header_.emplace(plan_->all_columns, plan_->options);
      header.take(nothing);
      csv_.emplace(header, layout, plan_->rows.positions());
    }
  }

  void read(std::string_view text, void* slot) {
    try {
      if (!read_row(text, slot)) throw BadRecord("it is blank");
    } catch (const BadRecord& error) {
      throw BadRecord(error.what() + plan_->advice(error.what()));
    }
  }

 private:
  bool read_row(std::string_view text, void* slot) {
    if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
    if (json_) {
      json_->read(text, slot);
      return true;
    }
    if (!detail::is_utf8(text)) throw BadRecord("it is not UTF-8 text");
    std::string_view line = text;
    if (line.ends_with('\n')) line.remove_suffix(line.ends_with("\r\n") ? 2 : 1);
    if (csv_) return csv_->read(line, slot);
    if (log_) return log_->read(line, slot);
    Layout::store(Cell::of_text(text), slot);
    return true;
  }

  PlanPtr plan_;
  std::optional<logs::Reader> log_;
  std::optional<JsonRows> json_;
  std::optional<csv::Header> header_;
  std::optional<csv::Reader> csv_;
};

}  // namespace

std::string describe(const sql::Columns& columns, const std::vector<sql::Wanted>& wanted) {
  std::string text;
  for (const sql::Wanted& one : wanted) {
    const sql::Column& column = columns[one.position];
    text += (text.empty() ? "" : ", ") + column.name;
    if (!one.fields.empty()) text += '(' + describe(column.type.parts(), one.fields) + ')';
  }
  return text;
}

WantedRows::WantedRows(const TextShape& shape, const std::vector<sql::Wanted>& wanted,
                       const std::vector<size_t>& not_null)
    : layout_(sql::record_layout(columns_at(shape.columns, wanted))) {
  bool is_all = shape.is_guessed && wanted.size() == shape.columns.size();
  for (const sql::Wanted& column : wanted) {
    Layout& layout = layout_.members[positions_.size()].layout;
    positions_.push_back(column.position);
    layout.type.nullable = std::find(not_null.begin(), not_null.end(), column.position) == not_null.end();
    narrow(layout, column.fields, shape.is_guessed);
    is_all = is_all && column.fields.empty();
  }
  if (is_all) whole_rows_.push_back(&layout_);
}

void WantedRows::narrow(Layout& row, const std::vector<sql::Wanted>& fields, bool is_guessed) {
  if (fields.empty()) return is_guessed ? add_whole(row) : void();
  std::vector<Layout::Member> all = std::exchange(row.members, {});
  std::vector<Field> schema;
  row.members.reserve(fields.size());
  for (const sql::Wanted& field : fields) {
    Layout::Member& member = row.members.emplace_back(std::move(all[field.position]));
    schema.push_back({member.name, member.layout.type});
    narrow(member.layout, field.fields, is_guessed);
  }
  row.type.schema = Schema(std::move(schema));
}

void WantedRows::add_whole(const Layout& layout) {
  if (layout.type.kind == Kind::row) whole_rows_.push_back(&layout);
  for (const Layout::Member& member : layout.members) add_whole(member.layout);
}

FileFormat row_format(const sql::TableDefinition& definition, const TextProperties& properties, const TextShape& shape,
                      const std::vector<sql::Wanted>& wanted) {
  const auto plan = std::make_shared<const Plan>(definition, properties, shape, wanted, "text");
  const sql::Columns& all = definition.columns.empty() ? shape.columns : definition.columns;
  const sql::Columns columns = columns_at(all, wanted);
  return {.type = sql::record_type(columns),
          .description = fmt::format("a {} table, reading the columns [{}] as {}{}{}", name_of(shape.format),
                                     describe(all, wanted), to_string(plan->rows.layout().type),
                                     definition.properties.empty() ? "" : " with ", definition.properties),
          .make_decoder = [plan](const std::string& /*path*/) -> std::unique_ptr<FileDecoder> {
            if (plan->shape.format == Format::csv) return std::make_unique<CsvDecoder>(plan);
            return std::make_unique<LineDecoder>(plan);
          }};
}

std::function<ReadMessage()> message_readers(std::string_view type, const sql::TableDefinition& definition,
                                             const TextProperties& properties, TextShape shape,
                                             const std::vector<sql::Wanted>& wanted) {
  shape.header = false;
  return [plan = std::make_shared<const Plan>(definition, properties, std::move(shape), wanted, type)] {
    return [reader = std::make_shared<MessageReader>(plan)](std::string_view text, void* slot) {
      reader->read(text, slot);
    };
  };
}

}  // namespace millrace::tables
