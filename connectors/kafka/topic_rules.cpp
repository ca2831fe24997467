#include <millrace/connectors/kafka/topic_rules.hpp>

#include <librdkafka/rdkafka.h>

#include <algorithm>
#include <charconv>
#include <span>

namespace millrace::kafka {
namespace {

using Settings = std::map<std::string, std::string>;

/// The range of librdkafka's message.max.bytes.
constexpr int64_t kLowestLimit = 1000;
constexpr int64_t kHighestLimit = 1'000'000'000;

std::optional<int64_t> number_in(std::string_view text) {
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

/// Empty if the cluster will not tell. One that does not answer is an error, or good records would be refused.
Settings settings_of(const Client& client, const std::string& topic, Duration timeout) {
  const auto millis = static_cast<int>(timeout.count());
  const rd_kafka_metadata_t* found = nullptr;
  constexpr std::string_view kAction = "read the topic's settings";
  const auto unanswered = rd_kafka_metadata(client.get(), 0, client.topic(topic).get(), &found, millis);
  const Owned<const rd_kafka_metadata_t> metadata(found);
  if (!metadata) client.fail(kAction, unanswered);

  const Owned<rd_kafka_queue_t> queue(rd_kafka_queue_new(client.get()));
  rd_kafka_ConfigResource_t* wanted = rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic.c_str());
  rd_kafka_AdminOptions_t* options = rd_kafka_AdminOptions_new(client.get(), RD_KAFKA_ADMIN_OP_DESCRIBECONFIGS);
  rd_kafka_AdminOptions_set_request_timeout(options, millis, nullptr, 0);
  // Any broker knows, and the one that has just answered is up.
  if (metadata->orig_broker_id >= 0) rd_kafka_AdminOptions_set_broker(options, metadata->orig_broker_id, nullptr, 0);
  rd_kafka_DescribeConfigs(client.get(), &wanted, 1, options, queue.get());
  rd_kafka_AdminOptions_destroy(options);
  rd_kafka_ConfigResource_destroy(wanted);

  const Owned<rd_kafka_event_t> answer(rd_kafka_queue_poll(queue.get(), -1));
  const rd_kafka_resp_err_t error = rd_kafka_event_error(answer.get());
  if (error == RD_KAFKA_RESP_ERR__TIMED_OUT || error == RD_KAFKA_RESP_ERR__TRANSPORT) client.fail(kAction, error);
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR) return {};
  size_t count = 0;
  const auto* const* resources =
      rd_kafka_DescribeConfigs_result_resources(rd_kafka_event_DescribeConfigs_result(answer.get()), &count);
  if (count != 1) return {};
  const auto* const* entries = rd_kafka_ConfigResource_configs(resources[0], &count);
  Settings settings;
  for (const rd_kafka_ConfigEntry_t* entry : std::span(entries, count)) {
    if (const char* value = rd_kafka_ConfigEntry_value(entry)) settings[rd_kafka_ConfigEntry_name(entry)] = value;
  }
  return settings;
}

}  // namespace

std::optional<int64_t> number_property(const KafkaConnection& connection, const std::string& name) {
  const auto found = connection.properties().find(name);
  return found == connection.properties().end() ? std::nullopt : number_in(found->second.reveal());
}

TopicRules TopicRules::ask(const KafkaConnection& connection, const std::string& topic, const ClientLog& log) {
  Client client(connection, {.is_producer = true, .defaults = {{"allow.auto.create.topics", "false"}}}, log);
  client.count_partitions(topic);
  Settings settings = settings_of(client, topic, connection.timeout());

  TopicRules rules;
  const int64_t topic_limit = number_in(settings["max.message.bytes"]).value_or(rules.max_bytes);
  rules.max_bytes =
      std::clamp(number_property(connection, "message.max.bytes").value_or(topic_limit), kLowestLimit, kHighestLimit);
  rules.needs_key = settings["cleanup.policy"].find("compact") != std::string::npos;
  if (settings["message.timestamp.type"] == "CreateTime") {
    rules.max_millis_before = number_in(settings["message.timestamp.before.max.ms"]).value_or(rules.max_millis_before);
    rules.max_millis_after = number_in(settings["message.timestamp.after.max.ms"]).value_or(rules.max_millis_after);
  }
  return rules;
}

Properties TopicRules::producer_limits() const {
  constexpr int64_t kQueueKiB = 8 << 10;
  return {{"message.max.bytes", std::to_string(max_bytes)},
          {"queue.buffering.max.kbytes", std::to_string(kQueueKiB + (max_bytes >> 10))}};
}

std::optional<std::string> TopicRules::objection(const Outgoing& message) const {
  if (const auto size = static_cast<int64_t>(message.size_on_wire()); size > max_bytes) {
    return fmt::format("as a message it takes {} bytes, and the topic takes at most {} (max.message.bytes)", size,
                       max_bytes);
  }
  if (needs_key && !message.key) return "its key is null, and the topic is compacted";
  if (message.millis == 0) return std::nullopt;
  const int64_t ahead = message.millis - Timestamp(std::chrono::system_clock::now()).millis();
  if (ahead <= max_millis_after && -ahead <= max_millis_before) return std::nullopt;
  return fmt::format("its timestamp {} is further from now than the topic's message.timestamp.{}.max.ms allows",
                     to_string(Timestamp::from_millis(message.millis)), ahead > 0 ? "after" : "before");
}

}  // namespace millrace::kafka
