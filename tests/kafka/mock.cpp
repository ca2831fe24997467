#include "kafka/mock.hpp"

#include <doctest/doctest.h>
#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>

#include <thread>

using namespace std::chrono_literals;

namespace {

constexpr int kPatienceMillis = 60'000;

int32_t leader_of(int32_t partition) { return 1 + (partition % 2); }

mr::kafka::Owned<rd_kafka_t> make_client(rd_kafka_type_t type, const mr::kafka::Properties& properties) {
  rd_kafka_conf_t* const settings = rd_kafka_conf_new();
  rd_kafka_conf_set(settings, "log_level", "0", nullptr, 0);
  for (const auto& [name, value] : properties) rd_kafka_conf_set(settings, name.c_str(), value.c_str(), nullptr, 0);
  return mr::kafka::Owned<rd_kafka_t>(rd_kafka_new(type, settings, nullptr, 0));
}

}  // namespace

Mock::Mock(int partitions)
    : producer_(make_client(RD_KAFKA_PRODUCER, {{"test.mock.num.brokers", "2"},
                                                {"batch.num.messages", "1000"},
                                                {"max.in.flight", "1"},
                                                {"reconnect.backoff.max.ms", "100"},
                                                {"queue.buffering.max.messages", "1000000"}})),
      cluster_(rd_kafka_handle_mock_cluster(producer_.get())) {
  rd_kafka_mock_topic_create(cluster_, "in", partitions, 1);
  for (int32_t partition = 0; partition < partitions; ++partition)
    rd_kafka_mock_partition_set_leader(cluster_, "in", partition, leader_of(partition));
  // The mock lets a fetch that found nothing wait its whole time.
  kafka = mr::KafkaConnection(rd_kafka_mock_cluster_bootstraps(cluster_))
              .with_property("fetch.wait.max.ms", "5")
              .with_property("reconnect.backoff.max.ms", "100")
              .with_timeout(60s);
  const mr::kafka::Owned<rd_kafka_topic_t> topic(rd_kafka_topic_new(producer_.get(), "in", nullptr));
  const rd_kafka_metadata_t* metadata = nullptr;
  REQUIRE(rd_kafka_metadata(producer_.get(), 0, topic.get(), &metadata, kPatienceMillis) == 0);
  rd_kafka_metadata_destroy(metadata);
}

void Mock::add(const Message& message) const {
  const auto bytes = [](const std::optional<std::string>& text) { return text ? text->data() : nullptr; };
  rd_kafka_headers_t* const headers = rd_kafka_headers_new(message.headers.size());
  for (const auto& [name, value] : message.headers) {
    rd_kafka_header_add(headers, name.c_str(), -1, value ? value->data.data() : nullptr,
                        value ? static_cast<ssize_t>(value->data.size()) : 0);
  }
  const auto error = rd_kafka_producev(
      producer_.get(), RD_KAFKA_VTYPE_TOPIC, "in", RD_KAFKA_VTYPE_PARTITION, message.partition, RD_KAFKA_VTYPE_MSGFLAGS,
      RD_KAFKA_MSG_F_COPY, RD_KAFKA_VTYPE_VALUE, bytes(message.value), message.value.value_or("").size(),
      RD_KAFKA_VTYPE_KEY, bytes(message.key), message.key.value_or("").size(), RD_KAFKA_VTYPE_TIMESTAMP, message.millis,
      RD_KAFKA_VTYPE_HEADERS, headers, RD_KAFKA_VTYPE_END);
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR) throw std::runtime_error(rd_kafka_err2str(error));
}

void Mock::flush() const { REQUIRE(rd_kafka_flush(producer_.get(), kPatienceMillis) == 0); }

void Mock::stall_fetch(int32_t partition) const {
  constexpr int16_t kFetch = 1;
  rd_kafka_mock_broker_push_request_error_rtts(cluster_, leader_of(partition), kFetch, 1, RD_KAFKA_RESP_ERR_NO_ERROR,
                                               kPatienceMillis);
}

void Mock::set_leader_up(int32_t partition, bool is_up) const {
  (is_up ? rd_kafka_mock_broker_set_up : rd_kafka_mock_broker_set_down)(cluster_, leader_of(partition));
}

void Mock::spoil_metadata() const {
  rd_kafka_mock_topic_set_error(cluster_, "in", RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE);
}

std::optional<int64_t> Mock::committed(const std::string& group, int32_t partition) const {
  const auto client = make_client(RD_KAFKA_CONSUMER, {{"bootstrap.servers", kafka.servers()}, {"group.id", group}});
  const mr::kafka::Owned<rd_kafka_topic_partition_list_t> list(rd_kafka_topic_partition_list_new(1));
  const rd_kafka_topic_partition_t* const entry = rd_kafka_topic_partition_list_add(list.get(), "in", partition);
  REQUIRE(rd_kafka_committed(client.get(), list.get(), kPatienceMillis) == 0);
  return entry->offset < 0 ? std::nullopt : std::optional(entry->offset);
}

void await(const std::function<bool()>& condition) {
  for (const auto deadline = std::chrono::steady_clock::now() + 60s; !condition(); std::this_thread::sleep_for(2ms)) {
    if (std::chrono::steady_clock::now() > deadline) throw std::runtime_error("the condition never held");
  }
}
