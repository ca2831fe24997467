#pragma once

#include <millrace/connectors/kafka/formats.hpp>
#include <millrace/connectors/kafka/read_options.hpp>
#include <millrace/connectors/kafka/record.hpp>

namespace millrace {
namespace kafka {

/// A message as it was fetched. kPadding readable bytes follow its key and its value.
struct Fetched {
  std::string_view topic;
  int32_t partition = 0;
  int64_t offset = 0;
  std::optional<Timestamp> timestamp;
  std::optional<std::string_view> key;
  std::optional<std::string_view> value;
  /// Starts with them, in a form of its own.
  std::string_view headers;

  void read_headers(std::vector<KafkaHeader>& into) const;
};

struct Decoders {
  DecodeMessage key;
  DecodeMessage value;
};

/// What messages become. They are decoded under a CellStorage, whose cells may point into them.
struct Shape {
  ElementTypePtr type;
  AnyMessageFormat value;
  /// These are for whole records. Without them an element is a message's value.
  std::optional<AnyMessageFormat> key;
  std::function<void(const Fetched& message, const Decoders& decoders, void* slot)> fill_record;
  /// Otherwise they are counted and left out.
  bool keeps_tombstones = false;
};

template <class T>
void decode_part(const char* name, std::optional<std::string_view> bytes, const DecodeMessage& decode,
                 std::optional<T>& part) {
  if (!bytes) return part.reset();
  T& value = part ? *part : part.emplace();
  try {
    if constexpr (std::same_as<T, std::string>) {
      std::string_view text;
      decode(*bytes, &text);
      value = text;
    } else {
      decode(*bytes, &value);
    }
  } catch (const BadRecord&) {
    rethrow_in_field(name);
  }
}

template <class Key, class Value>
void fill_record(const Fetched& message, const Decoders& decoders, void* slot) {
  auto& record = *static_cast<KafkaRecord<Key, Value>*>(slot);
  record.topic = message.topic;
  record.partition = message.partition;
  record.offset = message.offset;
  record.timestamp = message.timestamp;
  decode_part("key", message.key, decoders.key, record.key);
  decode_part("value", message.value, decoders.value, record.value);
  message.read_headers(record.headers);
}

AnyCollection read(const PBegin& begin, const KafkaReadOptions& options, const Shape& shape);

}  // namespace kafka

namespace KafkaIO {

/// Reads topics, endlessly unless it is given an end. Each setting returns a changed copy.
template <Element T>
class ReadMessages {
 public:
  ReadMessages(KafkaReadOptions options, kafka::Shape shape) : options_(std::move(options)), shape_(std::move(shape)) {}

  // Where a job that has no checkpoint starts. The default is the earliest record that is kept.

  ReadMessages from_latest() const { return from({.kind = Kind::latest}); }
  /// At each partition's first record with that timestamp or a later one.
  ReadMessages from_timestamp(Timestamp time) const { return from({.kind = Kind::timestamp, .timestamp = time}); }
  /// Other partitions start at their earliest record.
  ReadMessages from_offsets(const KafkaOffsets& offsets) const {
    return from({.kind = Kind::offsets, .offsets = offsets});
  }
  /// At what a consumer group has committed, or in other partitions at the earliest record. The group is left as it is.
  ReadMessages from_group(const std::string& group) const { return from({.kind = Kind::group, .group = group}); }

  // An end makes the collection finite. It is settled when the job first starts.

  ReadMessages until_latest() const { return until({.kind = Kind::latest}); }
  /// Before each partition's first record with that timestamp or a later one.
  ReadMessages until_timestamp(Timestamp time) const { return until({.kind = Kind::timestamp, .timestamp = time}); }
  /// Before these offsets. Other partitions end after their latest record.
  ReadMessages until_offsets(const KafkaOffsets& offsets) const {
    return until({.kind = Kind::offsets, .offsets = offsets});
  }

  /// How far a record's own timestamp may be behind the latest before it in its partition. An endless read needs this
  /// before it can be windowed, unless WithTimestamps follows.
  ReadMessages with_max_delay(Duration delay) const { return with(&KafkaReadOptions::max_delay, std::optional(delay)); }
  /// The consumer group to which checkpointed offsets are also committed, for lag tools.
  ReadMessages with_group(std::string group) const { return with(&KafkaReadOptions::group, std::move(group)); }
  /// How often it looks for new partitions and topics.
  ReadMessages with_discovery_interval(Duration interval) const {
    return with(&KafkaReadOptions::discovery_interval, std::optional(interval));
  }
  /// If records were deleted before they were read, counts them and goes on at the earliest, rather than fail.
  ReadMessages skipping_lost_records(bool enabled = true) const {
    return with(&KafkaReadOptions::skips_lost_records, enabled);
  }

  static std::string_view name() { return "KafkaIO.Read"; }
  PCollection<T> expand(const PBegin& begin) const { return PCollection<T>(kafka::read(begin, options_, shape_)); }

 private:
  using Kind = KafkaPosition::Kind;

  ReadMessages from(KafkaPosition start) const { return with(&KafkaReadOptions::start, std::move(start)); }
  ReadMessages until(KafkaPosition end) const { return with(&KafkaReadOptions::end, std::optional(std::move(end))); }
  template <class Setting>
  ReadMessages with(Setting KafkaReadOptions::* setting, Setting value) const {
    ReadMessages changed = *this;
    changed.options_.*setting = std::move(value);
    return changed;
  }

  KafkaReadOptions options_;
  kafka::Shape shape_;
};

/// The values of messages, each with its message's timestamp. Tombstones are counted and left out.
template <Element T>
ReadMessages<T> read(KafkaConnection connection, KafkaTopics topics, const MessageFormat<T>& value) {
  return {{std::move(connection), std::move(topics)}, {.type = value.type, .value = value}};
}

/// Whole records, tombstones included.
template <Element Key, Element Value>
ReadMessages<KafkaRecord<Key, Value>> read_records(KafkaConnection connection, KafkaTopics topics,
                                                   const MessageFormat<Key>& key, const MessageFormat<Value>& value) {
  return {{std::move(connection), std::move(topics)},
          {element_type<KafkaRecord<Key, Value>>(), value, key, &kafka::fill_record<Key, Value>, true}};
}

}  // namespace KafkaIO
}  // namespace millrace
