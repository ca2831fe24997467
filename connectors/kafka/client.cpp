#include <millrace/connectors/kafka/client.hpp>
#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/runtime/job_services.hpp>
#include <millrace/engine/runtime/stage.hpp>

#include <librdkafka/rdkafka.h>
#include <syslog.h>

#include <array>
#include <thread>

namespace millrace::kafka {

void Destroy::operator()(rd_kafka_t* client) const {
  // No client of ours joins a group, so there is nothing to close.
  rd_kafka_destroy_flags(client, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
}
void Destroy::operator()(rd_kafka_conf_t* settings) const { rd_kafka_conf_destroy(settings); }
void Destroy::operator()(rd_kafka_error_t* error) const { rd_kafka_error_destroy(error); }
void Destroy::operator()(const rd_kafka_metadata_t* metadata) const { rd_kafka_metadata_destroy(metadata); }
void Destroy::operator()(rd_kafka_event_t* event) const { rd_kafka_event_destroy(event); }
void Destroy::operator()(rd_kafka_queue_t* queue) const { rd_kafka_queue_destroy(queue); }
void Destroy::operator()(rd_kafka_topic_partition_list_t* list) const { rd_kafka_topic_partition_list_destroy(list); }
void Destroy::operator()(rd_kafka_topic_t* topic) const { rd_kafka_topic_destroy(topic); }

namespace {

using Clock = std::chrono::steady_clock;
using ErrorText = std::array<char, 512>;

void set(rd_kafka_conf_t* settings, const std::string& name, const std::string& value) {
  ErrorText error{};
  // librdkafka quotes a wrong value only where it takes a number or one of some words.
  if (rd_kafka_conf_set(settings, name.c_str(), value.c_str(), error.data(), error.size()) != RD_KAFKA_CONF_OK)
    throw KafkaError(fmt::format("the Kafka property {} is refused: {}", printable(name), error.data()));
}

Owned<rd_kafka_conf_t> configure(const KafkaConnection& connection, const ClientSettings& settings) {
  if (connection.servers().empty()) throw KafkaError("no Kafka server is named; give HOST:PORT");
  Owned<rd_kafka_conf_t> result(rd_kafka_conf_new());
  const Properties common{{"client.id", "millrace"},
                          {"socket.nagle.disable", "true"},
                          {"socket.keepalive.enable", "true"},
                          {"log.thread.name", "false"},
                          {"reconnect.backoff.max.ms", "2000"}};
  for (const Properties* ours : {&common, &settings.defaults, &settings.fixed}) {
    for (const auto& [name, value] : *ours) set(result.get(), name, value);
  }
  for (const auto& [name, value] : connection.properties()) set(result.get(), name, value.reveal());
  for (const auto& [name, value] : settings.fixed) {
    const auto theirs = connection.properties().find(name);
    if (theirs != connection.properties().end() && theirs->second.reveal() != value)
      throw KafkaError(fmt::format("the Kafka property {} cannot be set: KafkaIO needs it to be {}", name, value));
  }
  rd_kafka_conf_set_events(result.get(), settings.events);
  return result;
}

/// Whether trying again cannot help. librdkafka's log is the one place that says so without a queue being served.
bool is_refusal(std::string_view failure) {
  for (const std::string_view sign :
       {"SASL authentication error", "mechanism handshake failed", "certificate verify"}) {
    if (failure.find(sign) != std::string_view::npos) return true;
  }
  return false;
}

}  // namespace

ClientLog::ClientLog(const StageContext& stage)
    : ClientLog(stage.job().logger, std::string(stage.on_lane(0).user().transform)) {}

Client::Client(const KafkaConnection& connection, const ClientSettings& settings, ClientLog log)
    : servers_(connection.servers()), timeout_(connection.timeout()), log_(std::move(log)) {
  Owned<rd_kafka_conf_t> chosen = configure(connection, settings);
  rd_kafka_conf_set_opaque(chosen.get(), this);
  rd_kafka_conf_set_log_cb(chosen.get(), [](const rd_kafka_t* from, int level, const char* facility, const char* text) {
    static_cast<Client*>(rd_kafka_opaque(from))->hear(level, facility, text);
  });
  ErrorText error{};
  rd_kafka_conf_t* const handed_over = chosen.release();
  handle_.reset(rd_kafka_new(settings.is_producer ? RD_KAFKA_PRODUCER : RD_KAFKA_CONSUMER, handed_over, error.data(),
                             error.size()));
  if (handle_) return;
  chosen.reset(handed_over);
  throw KafkaError(fmt::format("cannot make a Kafka client: {}", error.data()));
}

Client::~Client() = default;

Owned<rd_kafka_topic_t> Client::topic(const std::string& name) const {
  Owned<rd_kafka_topic_t> topic(rd_kafka_topic_new(get(), name.c_str(), nullptr));
  if (!topic) fail(fmt::format("use the topic \"{}\"", printable(name)), rd_kafka_last_error());
  return topic;
}

int32_t Client::count_partitions(const std::string& name) {
  const Owned<rd_kafka_topic_t> handle = topic(name);
  // A topic that was made a moment ago may not have reached this broker yet.
  const auto deadline = Clock::now() + std::min<Duration>(timeout_, std::chrono::seconds(2));
  rd_kafka_resp_err_t error = RD_KAFKA_RESP_ERR_NO_ERROR;
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(100))) {
    const auto metadata = ask_for_metadata(handle.get());
    error = metadata->topic_cnt == 1 ? metadata->topics[0].err : RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
    if (error == RD_KAFKA_RESP_ERR_NO_ERROR) return metadata->topics[0].partition_cnt;
    if (Clock::now() > deadline) break;
  }
  if (error != RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
    fail(fmt::format("use the topic \"{}\"", printable(name)), error);
  const auto all = list_topics();
  std::vector<std::string> names;
  for (const auto& each : std::span(all->topics, all->topic_cnt)) names.emplace_back(each.topic);
  throw KafkaError(
      fmt::format("Kafka at {} has no topic \"{}\"{}", servers_, printable(name), did_you_mean(name, names)));
}

Owned<const rd_kafka_metadata_t> Client::list_topics() { return ask_for_metadata(nullptr); }

Owned<const rd_kafka_metadata_t> Client::ask_for_metadata(rd_kafka_topic_t* topic) {
  const auto deadline = Clock::now() + timeout_;
  // The first tries are short, so that a refusal is seen soon. Later ones give a slow link its time.
  for (Duration patience(500);; patience *= 2) {
    const Duration left = std::chrono::ceil<Duration>(deadline - Clock::now());
    const rd_kafka_metadata_t* metadata = nullptr;
    const rd_kafka_resp_err_t error = rd_kafka_metadata(
        get(), topic == nullptr, topic, &metadata, static_cast<int>(std::clamp(left, Duration(1), patience).count()));
    if (error == RD_KAFKA_RESP_ERR_NO_ERROR) {
      has_connected_ = true;
      const std::lock_guard lock(mutex_);
      last_failure_.clear();
      return Owned<const rd_kafka_metadata_t>(metadata);
    }
    const std::string failure = last_failure();
    if (is_refusal(failure)) throw KafkaError(fmt::format("cannot log in to Kafka at {}: {}", servers_, failure));
    if (Clock::now() >= deadline) {
      throw KafkaError(fmt::format("cannot reach Kafka at {} within {}: {}", servers_, duration_text(timeout_),
                                   failure.empty() ? rd_kafka_err2str(error) : failure));
    }
    patience = std::min(patience, timeout_);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

void Client::fail(std::string_view action, int code) const {
  const auto error = static_cast<rd_kafka_resp_err_t>(code);
  const bool is_about_connection = error == RD_KAFKA_RESP_ERR__TRANSPORT || error == RD_KAFKA_RESP_ERR__TIMED_OUT ||
                                   error == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN;
  const std::string failure = is_about_connection ? last_failure() : "";
  throw KafkaError(
      fmt::format("cannot {}: {}{}{}", action, rd_kafka_err2str(error), failure.empty() ? "" : "; ", failure));
}

void Client::mute() {
  const std::lock_guard lock(mutex_);
  is_muted_ = true;
}

void Client::hear(int level, std::string_view facility, std::string_view message) {
  const std::lock_guard lock(mutex_);
  if (is_muted_) return;
  if (facility == "FAIL") {
    if (has_connected_ || !is_refusal(last_failure_)) last_failure_ = message;
  }
  // One file of properties serves readers and writers, each of which would complain of the other's.
  const bool is_news = level <= LOG_WARNING && has_connected_ && facility != "CONFWARN";
  log(is_news ? LogLevel::warn : LogLevel::debug, message);
}

std::string Client::last_failure() const {
  const std::lock_guard lock(mutex_);
  return last_failure_;
}

}  // namespace millrace::kafka
