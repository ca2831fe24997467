#include <millrace/connectors/formats/csv_io.hpp>
#include <millrace/connectors/formats/csv_reader.hpp>
#include <millrace/connectors/formats/csv_writer.hpp>
#include <millrace/connectors/formats/json_io.hpp>
#include <millrace/connectors/formats/json_rows.hpp>
#include <millrace/connectors/formats/utf8.hpp>
#include <millrace/connectors/kafka/formats.hpp>

namespace millrace {
namespace {

std::string_view without_mark(std::string_view text) {
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  return text;
}

void check_utf8(std::string_view bytes) {
  if (!detail::is_utf8(bytes)) throw BadRecord("it is not UTF-8 text");
}

class CsvDecoder {
 public:
  CsvDecoder(std::shared_ptr<const Layout> layout, const CsvOptions& options)
      : layout_(std::move(layout)), header_(*layout_, options), reader_(header_) {
    std::string_view nothing;
    header_.take(nothing);
  }

  void decode(std::string_view bytes, void* slot) {
    check_utf8(bytes);
    if (bytes.ends_with('\n')) bytes.remove_suffix(bytes.ends_with("\r\n") ? 2 : 1);
    if (!reader_.read(without_mark(bytes), slot)) throw BadRecord("it is blank");
  }

 private:
  std::shared_ptr<const Layout> layout_;
  csv::Header header_;
  csv::Reader reader_;
};

}  // namespace

AnyMessageFormat detail::json_messages(const LaidOut& elements, const TextRules& rules) {
  return {.type = elements.type,
          .description = "json " + describe(rules),
          .make_decoder = [layout = elements.layout, rules]() -> DecodeMessage {
            return [layout, reader = JsonRows(*layout, rules)](std::string_view bytes, void* slot) mutable {
              reader.read(without_mark(bytes), slot);
            };
          },
          .make_encoder = [elements](const MessageTarget& /*target*/) { return json_formatter(elements); }};
}

AnyMessageFormat detail::csv_messages(const LaidOut& elements, const CsvOptions& options) {
  CsvOptions headless = options;
  headless.header = false;
  return {.type = elements.type,
          .description = csv_format(elements, headless).description,
          .make_decoder = [layout = elements.layout, headless]() -> DecodeMessage {
            return [decoder = std::make_shared<CsvDecoder>(layout, headless)](std::string_view bytes, void* slot) {
              decoder->decode(bytes, slot);
            };
          },
          .make_encoder = [layout = elements.layout, headless](const MessageTarget& /*target*/) -> EncodeMessage {
            return
                [writer = csv::Writer(*layout, headless)](const void* slot, Encoder& out) { writer.write(slot, out); };
          }};
}

MessageFormat<Bytes> KafkaFormat::bytes() {
  return {stateless_format(
      element_type<Bytes>(), "bytes",
      [](std::string_view bytes, void* slot) { static_cast<Bytes*>(slot)->data.assign(bytes); },
      [](const void* slot, Encoder& out) { out.raw(static_cast<const Bytes*>(slot)->data); })};
}

MessageFormat<std::string> KafkaFormat::text() {
  return {stateless_format(
      element_type<std::string>(), "text",
      [](std::string_view bytes, void* slot) {
        check_utf8(bytes);
        *static_cast<std::string_view*>(slot) = bytes;
      },
      [](const void* slot, Encoder& out) { out.raw(*static_cast<const std::string_view*>(slot)); })};
}

MessageFormat<Row> KafkaFormat::json(const Schema& schema, const TextRules& rules) {
  return {detail::json_messages(detail::LaidOut::rows(schema), rules)};
}

MessageFormat<Row> KafkaFormat::csv(const Schema& schema, const CsvOptions& options) {
  return {detail::csv_messages(detail::LaidOut::rows(schema), options)};
}

}  // namespace millrace
