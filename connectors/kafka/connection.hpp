#pragma once

#include <millrace/engine/base/error.hpp>
#include <millrace/engine/options/secret.hpp>
#include <millrace/windowing/time.hpp>

#include <map>
#include <string>

namespace millrace {

/// Kafka or a schema registry cannot be reached, or refuses what it was asked.
class KafkaError : public Error {
 public:
  using Error::Error;
};

/// How to reach a Kafka cluster. None of it goes into a graph's payload or a checkpoint, so a job can resume with other
/// addresses or credentials. Each setting returns a changed copy, and a later one replaces an earlier.
class KafkaConnection {
 public:
  KafkaConnection() = default;
  /// HOST:PORT, or several with commas between. It may be empty if the properties have bootstrap.servers.
  KafkaConnection(const std::string& servers);  // NOLINT(google-explicit-constructor)
  KafkaConnection(const char* servers)
      : KafkaConnection(std::string(servers)) {}  // NOLINT(google-explicit-constructor)

  /// Any of librdkafka's properties.
  KafkaConnection with_property(const std::string& name, std::string value) const {
    return with_property(name, Secret(std::move(value)));
  }
  KafkaConnection with_property(const std::string& name, Secret value) const;
  /// Reads lines of `name=value` now, as kcat's -F does. An empty path adds nothing. Throws IoError.
  KafkaConnection with_properties_file(const std::string& path) const;
  /// How long a job that is starting waits for the cluster's first answer.
  KafkaConnection with_timeout(Duration timeout) const;

  /// For messages.
  std::string servers() const;
  /// Every value is kept as a secret, since only librdkafka knows which are.
  const std::map<std::string, Secret>& properties() const { return properties_; }
  Duration timeout() const { return timeout_; }

 private:
  std::map<std::string, Secret> properties_;
  Duration timeout_ = std::chrono::seconds(5);
};

}  // namespace millrace
