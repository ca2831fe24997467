#pragma once

#include <millrace/connectors/kafka/connection.hpp>
#include <millrace/engine/base/log.hpp>

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

// What the reader and the writer share of librdkafka. Only their sources include its header.

struct rd_kafka_s;
struct rd_kafka_conf_s;
struct rd_kafka_error_s;
struct rd_kafka_metadata;
struct rd_kafka_op_s;
struct rd_kafka_queue_s;
struct rd_kafka_topic_partition_list_s;
struct rd_kafka_topic_s;

namespace millrace {

class StageContext;

namespace kafka {

struct Destroy {
  void operator()(rd_kafka_s* client) const;
  void operator()(rd_kafka_conf_s* settings) const;
  void operator()(rd_kafka_error_s* error) const;
  void operator()(const struct rd_kafka_metadata* metadata) const;
  void operator()(rd_kafka_op_s* event) const;
  void operator()(rd_kafka_queue_s* queue) const;
  void operator()(rd_kafka_topic_partition_list_s* list) const;
  void operator()(rd_kafka_topic_s* topic) const;
};
/// Such as Owned<rd_kafka_topic_t>. It must be destroyed before its Client.
template <class Handle>
using Owned = std::unique_ptr<Handle, Destroy>;

using Properties = std::vector<std::pair<std::string, std::string>>;

struct ClientSettings {
  bool is_producer = false;
  /// The user's properties replace these.
  Properties defaults;
  /// What the job's guarantees rest on. A user's property that says otherwise is refused.
  Properties fixed;
  /// The RD_KAFKA_EVENT_ kinds that the owner takes from the client's queues.
  int events = 0;
};

/// Where a client's messages go. The logger outlives the client.
struct ClientLog {
  ClientLog(Logger& to, std::string name) : logger(to), transform(std::move(name)) {}
  /// To the stage's job, in its transform's name.
  ClientLog(const StageContext& stage);  // NOLINT(google-explicit-constructor)

  Logger& logger;
  std::string transform;
};

/// One librdkafka client. Any thread may use it. Its owner serves its main queue, to which errors go.
class Client {
 public:
  /// Throws KafkaError for a wrong property. It does not wait for a broker.
  Client(const KafkaConnection& connection, const ClientSettings& settings, ClientLog log);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  rd_kafka_s* get() const { return handle_.get(); }
  Owned<rd_kafka_topic_s> topic(const std::string& name) const;

  /// The check at the start of a job: how many partitions a topic has. Waits no longer than the connection's timeout,
  /// and throws KafkaError for a wrong address, refused credentials or a missing topic.
  int32_t count_partitions(const std::string& topic);
  /// Likewise, the metadata of every topic.
  Owned<const struct rd_kafka_metadata> list_topics();

  /// Throws the KafkaError "cannot ACTION: CAUSE" for an rd_kafka_resp_err_t, with what the brokers last said.
  [[noreturn]] void fail(std::string_view action, int code) const;
  /// Writes to the job's log in the transform's name. It works on any thread.
  void log(LogLevel level, std::string_view message) const { log_.logger.write(level, log_.transform, message); }
  /// librdkafka's own messages no longer reach the log, so that the client may outlive its job.
  void mute();

 private:
  Owned<const struct rd_kafka_metadata> ask_for_metadata(rd_kafka_topic_s* topic);
  void hear(int level, std::string_view facility, std::string_view message);
  std::string last_failure() const;

  const std::string servers_;
  const Duration timeout_;
  const ClientLog log_;
  /// Until then failures are not logged, since they end up in an exception.
  std::atomic<bool> has_connected_ = false;
  mutable std::mutex mutex_;
  std::string last_failure_;
  bool is_muted_ = false;
  Owned<rd_kafka_s> handle_;
};

}  // namespace kafka
}  // namespace millrace
