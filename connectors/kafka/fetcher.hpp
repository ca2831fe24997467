#pragma once

#include <millrace/connectors/kafka/catalog.hpp>
#include <millrace/connectors/kafka/haul.hpp>

#include <functional>

namespace millrace::kafka {

/// Fetches partitions in the background, into one short queue. One thread at a time uses it.
class Fetcher {
 public:
  Fetcher(const KafkaConnection& connection, ClientLog log, bool is_endless);
  Fetcher(const Fetcher&) = delete;
  Fetcher& operator=(const Fetcher&) = delete;
  ~Fetcher();

  /// Any thread may use this.
  Client& client() { return client_; }
  /// Call it once, first. `wake` runs on one of librdkafka's threads whenever the queue stops being empty.
  void on_arrival(std::function<void()> wake);

  void start(const KafkaPartition& partition, int64_t offset);
  /// Also discards what the queue holds of it.
  void stop(const KafkaPartition& partition);

  /// Empties the queue into `haul`, replacing what that held. See Haul::add.
  void take(Haul& haul, bool whole);
  /// As of the last fetch, or negative.
  int64_t end_of(const KafkaPartition& partition) const;

 private:
  std::string property(const char* name) const;
  void prompt();

  std::function<void()> wake_;
  Client client_;
  std::map<std::string, Owned<rd_kafka_topic_s>> topics_;
  Owned<rd_kafka_queue_s> queue_;
  Partitions started_;

  /// The sizes at which the queue is full.
  size_t full_count_;
  size_t full_bytes_;
  bool has_discarded_ = false;
};

/// For every client of a reader. `group` is empty for none.
KafkaConnection in_group(const KafkaConnection& connection, const std::string& group);
ClientSettings consumer_settings();

}  // namespace millrace::kafka
