#include <millrace/connectors/kafka/fetcher.hpp>

#include <librdkafka/rdkafka.h>

namespace millrace::kafka {
namespace {

/// Older versions leave a full queue alone for up to a second, however soon it is emptied.
bool has_queue_backoff() { return rd_kafka_version() >= 0x02020000; }

ClientSettings fetch_settings(bool is_endless) {
  ClientSettings settings = consumer_settings();
  // One request fetches no more bytes than the queue may hold. A longer queue is no faster: it falls out of the cache.
  settings.defaults.insert(settings.defaults.end(), {{"queued.min.messages", "2000"},
                                                     {"queued.max.messages.kbytes", "1024"},
                                                     {"fetch.wait.max.ms", "100"},
                                                     {"fetch.error.backoff.ms", "100"},
                                                     {"check.crcs", "true"}});
  // Small shares bring a backlog's partitions side by side, so that none gets far enough ahead to be held back.
  if (is_endless) settings.defaults.emplace_back("max.partition.fetch.bytes", "262144");
  if (has_queue_backoff()) settings.defaults.emplace_back("fetch.queue.backoff.ms", "1");
  return settings;
}

}  // namespace

KafkaConnection in_group(const KafkaConnection& connection, const std::string& group) {
  return connection.with_property("group.id", group);
}

ClientSettings consumer_settings() {
  // A client that is being destroyed waits a session for its group's coordinator. Ours never join, so it can be short.
  return {.defaults = {{"isolation.level", "read_committed"}, {"session.timeout.ms", "2000"}},
          .fixed = {{"auto.offset.reset", "error"},
                    {"enable.auto.commit", "false"},
                    {"enable.auto.offset.store", "false"},
                    {"enable.partition.eof", "true"},
                    {"allow.auto.create.topics", "false"}}};
}

Fetcher::Fetcher(const KafkaConnection& connection, ClientLog log, bool is_endless)
    : client_(in_group(connection, ""), fetch_settings(is_endless), std::move(log)),
      queue_(rd_kafka_queue_new(client_.get())),
      full_count_(std::stoul(property("queued.min.messages"))),
      full_bytes_(1000 * std::stoul(property("queued.max.messages.kbytes"))) {}

Fetcher::~Fetcher() {
  rd_kafka_queue_cb_event_enable(queue_.get(), nullptr, nullptr);
  for (const auto& [topic, number] : started_) rd_kafka_consume_stop(topics_[topic].get(), number);
}

void Fetcher::on_arrival(std::function<void()> wake) {
  wake_ = std::move(wake);
  rd_kafka_queue_cb_event_enable(
      queue_.get(), [](rd_kafka_t* /*client*/, void* self) { static_cast<Fetcher*>(self)->wake_(); }, this);
}

void Fetcher::start(const KafkaPartition& partition, int64_t offset) {
  Owned<rd_kafka_topic_t>& topic = topics_[partition.topic];
  if (!topic) topic = client_.topic(partition.topic);
  if (rd_kafka_consume_start_queue(topic.get(), partition.number, offset, queue_.get()) != 0)
    client_.fail("read " + to_string(partition), rd_kafka_last_error());
  started_.insert(partition);
}

void Fetcher::stop(const KafkaPartition& partition) {
  if (started_.erase(partition) == 0) return;
  rd_kafka_consume_stop(topics_[partition.topic].get(), partition.number);
  has_discarded_ = true;
}

void Fetcher::take(Haul& haul, bool whole) {
  haul.clear();
  // The queue is empty from the first message on, so the next fetch can overlap the copying.
  bool has_prompted = false;
  size_t bytes = 0;
  std::exception_ptr failure;
  auto add = [&](const rd_kafka_message_t& message) noexcept {
    try {
      haul.add(message, whole);
      bytes += message.len + message.key_len;
      const bool may_have_been_full = haul.records.size() > full_count_ / 16 || bytes > full_bytes_ / 16;
      if (may_have_been_full && !std::exchange(has_prompted, true)) prompt();
    } catch (...) {
      failure = std::current_exception();
    }
  };
  rd_kafka_consume_callback_queue(
      queue_.get(), 0, [](rd_kafka_message_t* message, void* call) { (*static_cast<decltype(add)*>(call))(*message); },
      &add);
  if (failure) std::rethrow_exception(failure);
  if (std::exchange(has_discarded_, false)) prompt();
}

int64_t Fetcher::end_of(const KafkaPartition& partition) const {
  int64_t low = 0;
  int64_t high = RD_KAFKA_OFFSET_INVALID;
  rd_kafka_get_watermark_offsets(client_.get(), partition.topic.c_str(), partition.number, &low, &high);
  return high;
}

/// Makes the brokers' threads look at the queue again. Setting the credentials, to what they are, is the one call that
/// wakes them all without a request and without discarding what has been fetched.
void Fetcher::prompt() {
  if (has_queue_backoff()) return;
  const Owned<rd_kafka_error_t> error(rd_kafka_sasl_set_credentials(client_.get(), property("sasl.username").c_str(),
                                                                    property("sasl.password").c_str()));
}

std::string Fetcher::property(const char* name) const {
  const rd_kafka_conf_t* const settings = rd_kafka_conf(client_.get());
  size_t size = 0;
  if (rd_kafka_conf_get(settings, name, nullptr, &size) != RD_KAFKA_CONF_OK || size == 0) return {};
  std::string value(size, '\0');
  rd_kafka_conf_get(settings, name, value.data(), &size);
  value.pop_back();
  return value;
}

}  // namespace millrace::kafka
