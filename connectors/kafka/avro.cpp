#include <millrace/connectors/kafka/avro.hpp>
#include <millrace/connectors/kafka/avro/reader.hpp>
#include <millrace/connectors/kafka/avro/registry.hpp>
#include <millrace/connectors/kafka/avro/writer.hpp>
#include <millrace/engine/base/wording.hpp>

#include <fmt/core.h>

namespace millrace {
namespace {

constexpr size_t kHeaderSize = 5;

std::optional<uint32_t> schema_id_of(std::string_view bytes) {
  if (bytes.size() < kHeaderSize || bytes[0] != '\0') return std::nullopt;
  return Decoder(bytes.substr(1)).big_endian32();
}

class AvroDecoder {
 public:
  AvroDecoder(std::shared_ptr<avro::Registry> registry, std::shared_ptr<const Layout> layout)
      : registry_(std::move(registry)), layout_(std::move(layout)) {}

  void decode(std::string_view bytes, void* slot) {
    const std::optional<uint32_t> id = schema_id_of(bytes);
    if (!id)
      throw BadRecord("it does not start with a zero byte and a schema's id, as Avro in Confluent's framing does");
    auto found = readers_.find(*id);
    if (found == readers_.end()) found = readers_.try_emplace(*id, registry_->schema(*id), *layout_).first;
    found->second.read(bytes.substr(kHeaderSize), slot);
  }

 private:
  std::shared_ptr<avro::Registry> registry_;
  std::shared_ptr<const Layout> layout_;
  std::map<uint32_t, avro::Reader> readers_;
};

EncodeMessage make_encoder(avro::Registry& registry, const std::shared_ptr<const Layout>& layout,
                           const AvroOptions& options, const MessageTarget& target) {
  const std::string subject =
      options.subject.empty() ? target.topic + (target.is_key ? "-key" : "-value") : options.subject;
  const avro::Registered chosen =
      options.use_latest_schema
          ? registry.latest(subject)
          : registry.add(subject, avro::schema_for(*layout, options.record_name, options.decimal_scale));
  std::shared_ptr<avro::Writer> writer;
  try {
    writer = std::make_shared<avro::Writer>(chosen.schema, *layout);
  } catch (const BadRecord& error) {
    throw KafkaError(fmt::format("the elements do not fit schema {} of the subject \"{}\": {}", chosen.id,
                                 printable(subject), error.what()));
  }
  return [layout, writer, id = chosen.id](const void* slot, Encoder& out) {
    out.byte(0);
    out.big_endian32(id);
    writer->write(slot, out);
  };
}

}  // namespace

AnyMessageFormat detail::avro_messages(const LaidOut& elements, const SchemaRegistry& registry,
                                       const AvroOptions& options) {
  if (options.decimal_scale < 0 || options.decimal_scale > Decimal::kMaxDigits)
    throw GraphError("an Avro decimal's scale must be from 0 to 38");
  const auto shared = std::make_shared<avro::Registry>(registry);
  return {.type = elements.type,
          .description = "avro",
          .make_decoder = [shared, layout = elements.layout]() -> DecodeMessage {
            shared->check();
            return [decoder = std::make_shared<AvroDecoder>(shared, layout)](std::string_view bytes, void* slot) {
              decoder->decode(bytes, slot);
            };
          },
          .make_encoder =
              [shared, layout = elements.layout, options](const MessageTarget& target) {
                shared->check();
                return make_encoder(*shared, layout, options, target);
              },
          .prepare =
              [shared](std::string_view bytes) {
                const std::optional<uint32_t> id = schema_id_of(bytes);
                return !id || shared->prepare(*id);
              }};
}

detail::LaidOut detail::laid_out_view() {
  const auto layout = std::make_shared<Layout>();
  layout->to_bytes = [](const void* content, Encoder& out) { out.raw(as<std::string_view>(content)); };
  layout->from_bytes = [](std::string_view bytes, void* content) { as<std::string_view>(content) = bytes; };
  return {element_type<std::string>(), layout};
}

MessageFormat<Row> KafkaFormat::avro(const Schema& schema, const SchemaRegistry& registry, const AvroOptions& options) {
  return {detail::avro_messages(detail::LaidOut::rows(schema), registry, options)};
}

}  // namespace millrace
