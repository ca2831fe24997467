#pragma once

#include <millrace/connectors/kafka/connection.hpp>

#include <compare>
#include <initializer_list>
#include <optional>
#include <vector>

namespace millrace {

struct KafkaPartition {
  std::string topic;
  int32_t number = 0;

  auto operator<=>(const KafkaPartition&) const = default;
};
/// As in orders[3].
std::string to_string(const KafkaPartition& partition);

using KafkaOffsets = std::map<KafkaPartition, int64_t>;

/// One topic, several, or all that match a pattern.
class KafkaTopics {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  KafkaTopics(std::string name) : names_{std::move(name)} {}
  KafkaTopics(const char* name) : names_{name} {}
  KafkaTopics(std::vector<std::string> names) : names_(std::move(names)) {}
  KafkaTopics(std::initializer_list<std::string> names) : names_(names) {}
  // NOLINTEND(google-explicit-constructor)
  /// The topics whose whole name matches a regular expression, less Kafka's own, which start with two underscores.
  static KafkaTopics matching(std::string pattern) {
    KafkaTopics topics(std::vector<std::string>{});
    topics.pattern_ = std::move(pattern);
    return topics;
  }

  const std::vector<std::string>& names() const { return names_; }
  const std::optional<std::string>& pattern() const { return pattern_; }

 private:
  std::vector<std::string> names_;
  std::optional<std::string> pattern_;
};

/// Where reading starts or ends in each partition.
struct KafkaPosition {
  enum class Kind : uint8_t { earliest, latest, timestamp, offsets, group };

  Kind kind = Kind::earliest;
  Timestamp timestamp;
  KafkaOffsets offsets;
  std::string group;
};

/// See KafkaIO::ReadMessages.
struct KafkaReadOptions {
  KafkaConnection connection;
  KafkaTopics topics;
  KafkaPosition start;
  std::optional<KafkaPosition> end;
  std::optional<Duration> max_delay;
  std::string group;
  std::optional<Duration> discovery_interval;
  bool skips_lost_records = false;
};

}  // namespace millrace
