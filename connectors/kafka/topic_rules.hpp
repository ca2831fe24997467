#pragma once

#include <millrace/connectors/kafka/client.hpp>
#include <millrace/connectors/kafka/outgoing.hpp>

#include <limits>

namespace millrace::kafka {

/// Which messages a topic takes, as far as can be known before they are sent.
struct TopicRules {
  /// Asks the cluster. Throws KafkaError if it cannot be reached or lacks the topic. Where the topic's settings may not
  /// be read, the defaults below stand.
  static TopicRules ask(const KafkaConnection& connection, const std::string& topic, const ClientLog& log);

  /// Why the topic would refuse the message.
  std::optional<std::string> objection(const Outgoing& message) const;
  /// Lets a producer take such messages, in a short queue.
  Properties producer_limits() const;

  /// The connection's message.max.bytes if it has that, since only the user knows how well messages compress.
  int64_t max_bytes = 1'000'000;
  bool needs_key = false;
  /// How far a timestamp may be from the broker's clock.
  int64_t max_millis_before = std::numeric_limits<int64_t>::max();
  int64_t max_millis_after = std::numeric_limits<int64_t>::max();
};

/// A property of the connection, if it is set and is a number.
std::optional<int64_t> number_property(const KafkaConnection& connection, const std::string& name);

}  // namespace millrace::kafka
