#include <millrace/connectors/kafka/haul.hpp>
#include <millrace/connectors/kafka/read.hpp>

#include <librdkafka/rdkafka.h>
#include <xxhash.h>

namespace millrace::kafka {
namespace {

constexpr uint64_t kDamaged = UINT64_MAX;

Timestamp timestamp_of(const rd_kafka_message_t& message) {
  const int64_t millis = rd_kafka_message_timestamp(&message, nullptr);
  const bool is_valid = millis >= 0 && millis <= Window::global().max_timestamp().millis();
  return is_valid ? Timestamp::from_millis(millis) : Timestamp::min();
}

int32_t copy(const void* part, size_t size, Encoder& out) {
  out.raw({static_cast<const char*>(part), size});
  return part == nullptr ? Haul::kNull : static_cast<int32_t>(size);
}

/// Their count, then each one's name, whether it has a value, and that value.
void copy_headers(const rd_kafka_message_t& message, Encoder& out) {
  rd_kafka_headers_t* all = nullptr;
  if (const auto error = rd_kafka_message_headers(&message, &all); error != RD_KAFKA_RESP_ERR_NO_ERROR)
    return out.varint(error == RD_KAFKA_RESP_ERR__NOENT ? 0 : kDamaged);
  const size_t count = rd_kafka_header_cnt(all);
  out.varint(count);
  for (size_t i = 0; i < count; ++i) {
    const char* name = nullptr;
    const void* value = nullptr;
    size_t size = 0;
    rd_kafka_header_get_all(all, i, &name, &value, &size);
    out.sized(name);
    out.byte(value != nullptr ? 1 : 0);
    if (value != nullptr) out.sized({static_cast<const char*>(value), size});
  }
}

}  // namespace

void Fetched::read_headers(std::vector<KafkaHeader>& into) const {
  Decoder in(headers);
  const uint64_t count = in.varint();
  if (count == kDamaged) throw BadRecord("its headers are damaged");
  into.resize(count);
  for (auto& [name, content] : into) {
    name = in.sized();
    if (in.byte() == 0) {
      content.reset();
    } else {
      (content ? *content : content.emplace()).data = in.sized();
    }
  }
}

uint64_t Haul::digest(size_t index) const {
  constexpr size_t kBytesHashed = 1024;
  const std::string_view start = value(records[index]).value_or("").substr(0, kBytesHashed);
  return XXH3_64bits_withSeed(start.data(), start.size(), static_cast<uint64_t>(timestamps[index].millis()));
}

void Haul::clear() {
  bytes.clear();
  // So that even empty values have padding.
  bytes.byte(0);
  records.clear();
  timestamps.clear();
  runs.clear();
}

void Haul::add(const rd_kafka_message_t& message, bool whole) {
  if (message.err != RD_KAFKA_RESP_ERR_NO_ERROR) {
    const char* const text = rd_kafka_message_errstr(&message);
    runs.push_back({message.rkt, message.partition, 0, 0, message.err, message.offset, text != nullptr ? text : ""});
    return;
  }
  if (runs.empty() || runs.back().partition != message.partition || runs.back().topic != message.rkt ||
      runs.back().error != 0)
    runs.push_back({message.rkt, message.partition, records.size()});
  Record& record = records.emplace_back(Record{message.offset, bytes.size(), kNull, kNull});
  record.value_size = copy(message.payload, message.len, bytes);
  if (whole) {
    record.key_size = copy(message.key, message.key_len, bytes);
    copy_headers(message, bytes);
  }
  timestamps.push_back(timestamp_of(message));
  runs.back().end = records.size();
}

}  // namespace millrace::kafka
