#include <millrace/connectors/formats/csv_io.hpp>
#include <millrace/connectors/formats/csv_reader.hpp>
#include <millrace/connectors/formats/csv_writer.hpp>

#include <fmt/core.h>

namespace millrace {
namespace {

class CsvDecoder final : public FileDecoder {
 public:
  CsvDecoder(std::shared_ptr<const Layout> layout, const CsvOptions& options)
      : layout_(std::move(layout)), header_(*layout_, options) {}

  std::shared_ptr<const Framing> framing() const override { return csv::framing(header_.options().separator); }
  bool take_header(std::string_view& records) override { return header_.take(records); }
  void end_file() const override { header_.finish(); }

  void decode(const Batch& records, NodeContext& context) const override {
    csv::Reader reader(header_);
    reader.expect({records.values<std::string>(), records.size});
    detail::decode_records(records, context,
                           [&](std::string_view record, void* slot) { return reader.read(record, slot); });
  }

 private:
  std::shared_ptr<const Layout> layout_;
  csv::Header header_;
};

/// Throws GraphError for what cannot work.
std::string checked_description(const Layout& layout, const CsvOptions& options) {
  csv::check(options);
  if (layout.members.empty()) throw GraphError("CSV needs at least one field");
  return fmt::format("csv separator={:d} decimal_mark={:d} header={} missing={} guard={} {}", options.separator,
                     options.decimal_mark, options.header, options.allow_missing_columns, options.guard_formulas,
                     detail::describe(options.rules()));
}

}  // namespace

FileFormat detail::csv_format(const LaidOut& target, const CsvOptions& options) {
  return {.type = target.type,
          .description = checked_description(*target.layout, options),
          .make_decoder = [layout = target.layout, options](const std::string& /*path*/) {
            return std::make_unique<CsvDecoder>(layout, options);
          }};
}

void CsvIO::Write::write(const AnyCollection& input, const detail::LaidOut& source) const {
  if (!source.layout)
    input.builder().refuse("the schema of these Rows is not known; apply Convert::to_rows(schema) first");
  const csv::Writer writer(*source.layout, csv_);
  detail::write_records(
      input, [writer](const void* slot, Encoder& out) { writer.write(slot, out); },
      checked_description(*source.layout, csv_), prefix_, write_options(),
      csv_.header ? std::optional(writer.header()) : std::nullopt);
}

}  // namespace millrace
