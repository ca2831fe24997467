#include <millrace/connectors/formats/records.hpp>
#include <millrace/connectors/kafka/emitter.hpp>
#include <millrace/engine/base/metrics.hpp>

#include <librdkafka/rdkafka.h>

namespace millrace::kafka {
namespace {

/// min() for a message that has none, or one that no window could hold.
Timestamp timestamp_of(const rd_kafka_message_t& message) {
  const int64_t millis = rd_kafka_message_timestamp(&message, nullptr);
  return millis < 0 || millis > Window::global().max_timestamp().millis() ? Timestamp::min()
                                                                          : Timestamp::from_millis(millis);
}

std::string_view copy(const void* bytes, size_t size, char*& to) {
  if (size > 0) std::memcpy(to, bytes, size);
  return {std::exchange(to, to + size), size};
}

}  // namespace

void Fetched::copy_headers(std::vector<KafkaHeader>& headers) const {
  rd_kafka_headers_t* all = nullptr;
  const rd_kafka_resp_err_t error = rd_kafka_message_headers(static_cast<const rd_kafka_message_t*>(message), &all);
  if (error == RD_KAFKA_RESP_ERR__NOENT) return headers.clear();
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR) throw BadRecord("its headers are damaged");
  headers.resize(rd_kafka_header_cnt(all));
  for (size_t i = 0; i < headers.size(); ++i) {
    const char* name = nullptr;
    const void* bytes = nullptr;
    size_t size = 0;
    rd_kafka_header_get_all(all, i, &name, &bytes, &size);
    headers[i].name = name;
    std::optional<Bytes>& content = headers[i].value;
    if (bytes == nullptr) {
      content.reset();
    } else {
      (content ? *content : content.emplace()).data.assign(static_cast<const char*>(bytes), size);
    }
  }
}

Emitter::Emitter(const ReadPlan& plan)
    : shape_(plan.shape),
      needs_timestamps_(plan.options.max_delay.has_value()),
      decoders_{.key = shape_.key ? shape_.key->make_decoder() : nullptr, .value = shape_.value.make_decoder()} {}

void Emitter::emit(const KafkaPartition& partition, Turn& turn) {
  partition_ = &partition;
  copy_payloads(turn.scratch());
  Batch batch = turn.batch_of(values_.data(), values_.size());
  batch.timestamps = MetaColumn<Timestamp>::of(timestamps_.data());
  batch.origin = this;
  size_t row = 0;
  detail::decode_records(batch, turn.context(),
                         [&](std::string_view /*value*/, void* slot) { return decode(row++, slot); });
  messages_.clear();
}

/// librdkafka promises no readable bytes after a payload, and parsers need them.
void Emitter::copy_payloads(Encoder& copies) {
  const bool has_keys = shape_.key.has_value();
  size_t size = 1;
  for (const Message& message : messages_) size += message->len + (has_keys ? message->key_len : 0);
  copies.clear();
  char* to = copies.extend(size);
  keys_.resize(has_keys ? messages_.size() : 0);
  values_.resize(messages_.size());
  timestamps_.resize(messages_.size());
  for (size_t row = 0; row < messages_.size(); ++row) {
    const rd_kafka_message_t& message = *messages_[row];
    if (has_keys) keys_[row] = copy(message.key, message.key_len, to);
    values_[row] = copy(message.payload, message.len, to);
    timestamps_[row] = timestamp_of(message);
  }
}

bool Emitter::decode(size_t row, void* slot) const {
  const rd_kafka_message_t& message = *messages_[row];
  if (message.payload == nullptr && shape_.fill_record == nullptr) {
    static const Counter tombstones("millrace", "tombstones");
    tombstones.inc();
    return false;
  }
  const bool has_timestamp = timestamps_[row] != Timestamp::min();
  if (needs_timestamps_ && !has_timestamp) throw BadRecord("it has no timestamp in milliseconds since 1970");
  if (shape_.fill_record == nullptr) {
    decoders_.value(values_[row], slot);
    return true;
  }
  shape_.fill_record({.topic = partition_->topic,
                      .partition = partition_->number,
                      .offset = message.offset,
                      .timestamp = has_timestamp ? std::optional(timestamps_[row]) : std::nullopt,
                      .key = message.key != nullptr ? std::optional(keys_[row]) : std::nullopt,
                      .value = message.payload != nullptr ? std::optional(values_[row]) : std::nullopt,
                      .message = &message},
                     decoders_, slot);
  return true;
}

std::string Emitter::place(size_t row) const {
  return fmt::format("{} at offset {}", to_string(*partition_), messages_[row]->offset);
}

}  // namespace millrace::kafka
