#pragma once

#include <millrace/connectors/kafka/connection.hpp>
#include <millrace/connectors/kafka/formats.hpp>
#include <millrace/connectors/kafka/outgoing.hpp>
#include <millrace/connectors/kafka/record.hpp>

// Writing to a topic. docs/kafka-output.md is the manual.

namespace millrace {

struct KafkaWriteOptions {
  KafkaConnection connection;
  std::string topic;
  bool is_exactly_once = true;
  /// Each message gets its element's timestamp, in place of any other.
  bool uses_event_time = false;
  /// Whether the user chose `is_exactly_once`. If not, a distributed runner may write at least once.
  bool is_guarantee_chosen = false;
};

/// Fills in the message for one row, or throws BadRecord. Used by one thread at a time.
using FillMessage = std::function<void(const Batch& batch, size_t row, MessageDraft& message)>;

/// How elements become messages, with their type erased.
struct MessageMapping {
  /// For the graph's fingerprint. It holds no address and no secret.
  std::string description;
  /// Called once for each lane when the job starts. What it throws fails the job.
  std::function<FillMessage()> make_filler;
};

/// For a transform's expand(), which it defines: writes a message for each element of `input`.
void write_messages(const AnyCollection& input, const KafkaWriteOptions& options, MessageMapping mapping);

namespace detail {

/// A key or a value of type T, or one that may be null.
template <class Part, class T>
concept MessagePart = std::same_as<Part, T> || std::same_as<Part, std::optional<T>>;

/// Encodes into a message's key or value, which a null `part` leaves null.
template <class T, class Part>
void put_part(const Part& part, const EncodeMessage& encode, MessageDraft& message, Encoder& (MessageDraft::*place)()) {
  if constexpr (std::same_as<Part, std::optional<T>>) {
    if (part) put_part<T>(*part, encode, message, place);
  } else {
    const Slot<T>& slot = part;
    encode(&slot, (message.*place)());
  }
}

using FillParts = void (*)(const Batch&, size_t row, const EncodeMessage& key, const EncodeMessage& value,
                           MessageDraft&);
void write_parts(const AnyCollection& input, const KafkaWriteOptions& options, const AnyMessageFormat& key,
                 const AnyMessageFormat& value, FillParts fill);

}  // namespace detail

namespace KafkaIO {

/// Each setting returns a changed copy. `Key` is void where elements are values alone.
template <class Key, Element Value>
class Write {
 public:
  Write(KafkaWriteOptions options, AnyMessageFormat key, AnyMessageFormat value)
      : options_(std::move(options)), key_(std::move(key)), value_(std::move(value)) {}

  /// Sends each message at once, without transactions. After a crash some may be sent again.
  Write at_least_once(bool enabled = true) const {
    return with(&KafkaWriteOptions::is_exactly_once, !enabled).with(&KafkaWriteOptions::is_guarantee_chosen, true);
  }
  /// Gives each message its element's timestamp.
  Write with_event_time(bool enabled = true) const { return with(&KafkaWriteOptions::uses_event_time, enabled); }

  static std::string_view name() { return "KafkaIO.Write"; }

  template <detail::MessagePart<Value> V>
    requires std::is_void_v<Key>
  void expand(const PCollection<V>& input) const {
    define(input, [](const Batch& batch, size_t row, const EncodeMessage& /*key*/, const EncodeMessage& value,
                     MessageDraft& message) {
      detail::put_part<Value>(batch.values<V>()[row], value, message, &MessageDraft::value);
    });
  }

  template <detail::MessagePart<Key> K, detail::MessagePart<Value> V>
  void expand(const PCollection<KV<K, V>>& input) const {
    define(input, fill_pair<KV<K, V>>);
  }

  /// A record's topic, partition and offset say where it came from, and are not used.
  template <std::same_as<Key> K>
  void expand(const PCollection<KafkaRecord<K, Value>>& input) const {
    define(input, [](const Batch& batch, size_t row, const EncodeMessage& key, const EncodeMessage& value,
                     MessageDraft& message) {
      fill_pair<KafkaRecord<K, Value>>(batch, row, key, value, message);
      const auto& record = batch.values<KafkaRecord<K, Value>>()[row];
      if (record.timestamp) message.set_timestamp(*record.timestamp);
      for (const KafkaHeader& header : record.headers) {
        message.add_header(header.name,
                           header.value ? std::optional<std::string_view>(header.value->data) : std::nullopt);
      }
    });
  }

 private:
  template <class Pair>
  static void fill_pair(const Batch& batch, size_t row, const EncodeMessage& key, const EncodeMessage& value,
                        MessageDraft& message) {
    const Pair& pair = batch.values<Pair>()[row];
    detail::put_part<Key>(pair.key, key, message, &MessageDraft::key);
    detail::put_part<Value>(pair.value, value, message, &MessageDraft::value);
  }

  void define(const AnyCollection& input, detail::FillParts fill) const {
    detail::write_parts(input, options_, key_, value_, fill);
  }

  Write with(bool KafkaWriteOptions::* setting, bool value) const {
    Write changed = *this;
    changed.options_.*setting = value;
    return changed;
  }

  KafkaWriteOptions options_;
  AnyMessageFormat key_;
  AnyMessageFormat value_;
};

/// Writes each element as the value of a message whose key is null.
template <Element Value>
Write<void, Value> write(KafkaConnection connection, std::string topic, MessageFormat<Value> value) {
  return {{std::move(connection), std::move(topic)}, {}, std::move(value)};
}

/// Writes KVs, either part of which may be optional, or KafkaRecords, which also have headers and a timestamp.
template <Element Key, Element Value>
Write<Key, Value> write(KafkaConnection connection, std::string topic, MessageFormat<Key> key,
                        MessageFormat<Value> value) {
  return {{std::move(connection), std::move(topic)}, std::move(key), std::move(value)};
}

}  // namespace KafkaIO
}  // namespace millrace
