// Any bytes, as a CSV file whose columns are inferred, give rows, bad records or an Error.

#include <millrace/connectors/formats/csv_reader.hpp>
#include <millrace/connectors/tables/inference.hpp>
#include <millrace/engine/sql/data/record.hpp>

#include "harness.hpp"

namespace {

void read(std::string_view text) {
  // Only the first half is sampled, so that the rest can surprise the reader.
  mr::tables::SamplePiece sample;
  sample.text.raw(text.substr(0, text.find('\n', text.size() / 2)));
  const mr::tables::TextProperties properties{.format = mr::tables::Format::csv};
  const mr::tables::TextShape shape = mr::tables::infer_shape(std::span(&sample, 1), properties);

  const mr::Layout layout = mr::sql::record_layout(shape.columns);
  const mr::CsvOptions options = shape.options(properties);
  mr::csv::Header header(layout, options,
                         {.may_be_absent = !shape.header, .is_inferred = true, .refuses_other_columns = true});
  if (!header.take(text)) return header.finish();

  mr::StringArena arena;
  const mr::CellStorage storage(arena);
  mr::csv::Reader reader(header);
  std::vector<mr::Cell> cells(mr::sql::width_of(shape.columns));
  std::vector<std::string_view> records;
  fuzz::for_each_record(*mr::csv::framing(options.separator), text,
                        [&](std::string_view record) { records.push_back(record); });
  reader.expect(records);
  for (const std::string_view record : records) {
    fuzz::tolerating<mr::BadRecord>([&] { reader.read(record, cells.data()); });
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  fuzz::tolerating<mr::Error>([&] { read(fuzz::Padded(data, size).text()); });
  return 0;
}
