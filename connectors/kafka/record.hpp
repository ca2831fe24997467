#pragma once

#include <millrace/engine/coders/coders.hpp>

#include <boost/describe/class.hpp>

#include <optional>
#include <string>
#include <vector>

namespace millrace {

struct KafkaHeader {
  std::string name;
  /// Any bytes. Null is not the same as empty.
  std::optional<Bytes> value;

  bool operator==(const KafkaHeader&) const = default;
};
BOOST_DESCRIBE_STRUCT(KafkaHeader, (), (name, value))

/// A message with all that Kafka knows of it. A null key or value is not the same as an empty one; a record whose value
/// is null is a tombstone.
template <class Key = Bytes, class Value = Bytes>
struct KafkaRecord {
  std::string topic;
  int32_t partition = 0;
  int64_t offset = 0;
  /// Null if the message has none.
  std::optional<Timestamp> timestamp;
  std::optional<Key> key;
  std::optional<Value> value;
  std::vector<KafkaHeader> headers;

  BOOST_DESCRIBE_CLASS(KafkaRecord, (), (topic, partition, offset, timestamp, key, value, headers), (), ())
};

}  // namespace millrace
