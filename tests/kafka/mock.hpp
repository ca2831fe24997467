#pragma once

#include <millrace/connectors/kafka/client.hpp>
#include <millrace/connectors/kafka/record.hpp>

#include <functional>

struct rd_kafka_mock_cluster_s;

/// librdkafka's mock cluster, with two brokers and the topic "in", whose partitions are led by each in turn. It keeps
/// the last 5 MiB of a partition, and knows neither transactions nor offsets by time.
class Mock {
 public:
  explicit Mock(int partitions);

  struct Message {
    int32_t partition = 0;
    std::optional<std::string> value;
    int64_t millis = 1;
    std::optional<std::string> key;
    std::vector<mr::KafkaHeader> headers;
  };
  void add(const Message& message) const;
  /// Until all that was added is in the topic.
  void flush() const;
  /// The next fetch from its leader gets no answer.
  void stall_fetch(int32_t partition) const;
  void set_leader_up(int32_t partition, bool is_up) const;
  /// From now on the topic's metadata says that it has no leader.
  void spoil_metadata() const;
  std::optional<int64_t> committed(const std::string& group, int32_t partition) const;

  mr::KafkaConnection kafka;

 private:
  mr::kafka::Owned<rd_kafka_s> producer_;
  rd_kafka_mock_cluster_s* cluster_;
};

/// Throws rather than hang.
void await(const std::function<bool()>& condition);
