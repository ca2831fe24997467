#include <millrace/connectors/formats/records.hpp>
#include <millrace/connectors/text/text_io.hpp>
#include <millrace/engine/transforms/row_operators.hpp>

#include <fmt/core.h>

namespace millrace::detail {
namespace {

struct Format {
  FormatRecord format;
  size_t slot_size;
  std::string description;

  PCollection<std::string> expand(const AnyCollection& input) const {
    return format_records(input, format, description);
  }
};

class FormatFunction final : public RowFunction {
 public:
  explicit FormatFunction(const Format& format) : format_(format.format), slot_size_(format.slot_size) {}

  void evaluate(const Batch& input, size_t& row, size_t end, void* slots, Outlet& outlet) override {
    for (auto* slot = static_cast<std::string_view*>(slots); row < end; ++row, ++slot) {
      text_.clear();
      format_(static_cast<const char*>(input.slots) + row * slot_size_, text_);
      *slot = outlet.keep(text_.view());
    }
  }

 private:
  FormatRecord format_;
  size_t slot_size_;
  Encoder text_;
};

}  // namespace

PCollection<std::string> format_records(const AnyCollection& input, FormatRecord format, std::string description) {
  const auto shared = std::make_shared<Format>(Format{std::move(format), input.node().type->slot_size()});
  return PCollection<std::string>(input.then(
      element_type<std::string>(), map_rows(row_function_of<FormatFunction>(shared)), std::move(description)));
}

void write_records(const AnyCollection& input, FormatRecord format, std::string description, const std::string& prefix,
                   const FileWriteOptions& options, const std::optional<std::string>& header) {
  const TextIO::Write lines = TextIO::write(prefix).with_write_options(options);
  input | Format{.format = std::move(format), .description = std::move(description)} |
      (header ? lines.with_header(*header) : lines);
}

std::string describe(const TextRules& rules) {
  return fmt::format("date_order={} epoch_unit={}{}", static_cast<int>(rules.date_order), rules.epoch_unit.count(),
                     rules.time_zone ? " zone=" + rules.time_zone->name() : "");
}

}  // namespace millrace::detail
