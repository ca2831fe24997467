#pragma once

#include <millrace/engine/coders/bytes.hpp>
#include <millrace/windowing/time.hpp>

#include <atomic>
#include <optional>
#include <string>
#include <vector>

struct rd_kafka_message_s;
struct rd_kafka_topic_s;

namespace millrace::kafka {

/// A copy of all that a queue held. Parsers need readable bytes after each value, which librdkafka does not promise,
/// and its messages are cheapest to free at once and on one thread. Once it is filled, any thread may read it.
struct Haul {
  static constexpr int32_t kNull = -1;

  /// Its value, key and headers lie in `bytes` in that order.
  struct Record {
    int64_t offset;
    size_t start;
    int32_t value_size;
    int32_t key_size;
  };
  /// Consecutive records of one partition, or else one error, of which the end of a partition is one.
  struct Run {
    /// Null for an error of no partition.
    const rd_kafka_topic_s* topic = nullptr;
    int32_t partition = 0;
    size_t begin = 0;
    size_t end = 0;
    int error = 0;
    int64_t error_offset = 0;
    std::string error_text;
  };

  void clear();
  /// Without `whole`, only the value is copied.
  void add(const rd_kafka_message_s& message, bool whole);

  std::optional<std::string_view> value(const Record& record) const { return part(record.start, record.value_size); }
  std::optional<std::string_view> key(const Record& record) const {
    return part(record.start + std::max(record.value_size, 0), record.key_size);
  }
  /// For Fetched::headers.
  std::string_view headers(const Record& record) const {
    return bytes.view().substr(record.start + std::max(record.value_size, 0) + std::max(record.key_size, 0));
  }
  /// Tells the record at `index` from one that has taken its offset. Checkpoints hold these, so it must not change.
  uint64_t digest(size_t index) const;

  Encoder bytes;
  std::vector<Record> records;
  /// min() for a record that has none, or one that no window could hold.
  std::vector<Timestamp> timestamps;
  std::vector<Run> runs;
  /// How many lanes are emitting some of it.
  std::atomic<int> readers = 0;

 private:
  std::optional<std::string_view> part(size_t start, int32_t size) const {
    if (size == kNull) return std::nullopt;
    return std::string_view(bytes.view().data() + start, size);
  }
};

}  // namespace millrace::kafka
