// Any line, in every log format, gives a row or a bad record. The first line is also tried as nginx's log_format.

#include <millrace/connectors/formats/log_columns.hpp>
#include <millrace/connectors/formats/log_format.hpp>
#include <millrace/engine/sql/data/record.hpp>

#include "harness.hpp"

namespace {

void read(const mr::LogFormat& format, std::string_view text) {
  using mr::sql::TypeId;
  mr::sql::Columns columns = mr::sql::columns_of(format.schema());
  if (columns.empty()) {
    columns = {{"ts", TypeId::timestamp}, {"msg", TypeId::varchar}, {"n", TypeId::bigint}, {"ok", TypeId::boolean}};
  }
  const mr::Layout layout = mr::sql::record_layout(columns);
  mr::StringArena arena;
  const mr::CellStorage storage(arena);
  mr::logs::Reader reader(format.in_zone("Europe/Paris").written_near(mr::Timestamp::from_millis(1'700'000'000'000)),
                          layout);
  std::vector<mr::Cell> cells(columns.size());
  fuzz::for_each_record(*mr::line_framing(), text, [&](std::string_view line) {
    fuzz::tolerating<mr::BadRecord>([&] { reader.read(line, cells.data()); });
  });
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const std::array formats{mr::LogFormat::access(), mr::LogFormat::syslog(), mr::LogFormat::logfmt(),
                                  mr::LogFormat::regex(R"((?<ts>\S+ \S+) (?<level>[A-Z]+)?(?<message>.*))")};
  const fuzz::Padded input(data, size);
  const std::string_view text = input.text();
  for (const mr::LogFormat& format : formats) read(format, text);
  fuzz::tolerating<mr::GraphError>([&] { read(mr::LogFormat::nginx(text.substr(0, text.find('\n'))), text); });
  return 0;
}
