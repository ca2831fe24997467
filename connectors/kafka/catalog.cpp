#include <millrace/connectors/kafka/catalog.hpp>
#include <millrace/engine/text/pattern.hpp>

#include <librdkafka/rdkafka.h>

#include <span>
#include <thread>

namespace millrace::kafka {
namespace {

using List = Owned<rd_kafka_topic_partition_list_t>;

int millis(Duration span) { return static_cast<int>(std::clamp<int64_t>(span.count(), 1, INT32_MAX)); }

void add_topic(const std::string& topic, int32_t count, Partitions& partitions) {
  for (int32_t number = 0; number < count; ++number) partitions.insert({topic, number});
}

void add_topics(const Client& client, const rd_kafka_metadata_t& metadata, const std::optional<std::string>& source,
                Partitions& partitions) {
  const auto pattern = source ? std::optional(Pattern(*source)) : std::nullopt;
  for (const rd_kafka_metadata_topic_t& topic : std::span(metadata.topics, metadata.topic_cnt)) {
    const std::string name = topic.topic;
    if (pattern && (name.starts_with("__") || !pattern->match(name))) continue;
    // After any other error the topic may well be there, though no partition is listed.
    if (topic.err != RD_KAFKA_RESP_ERR_NO_ERROR && topic.err != RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
      client.fail(fmt::format("list the partitions of \"{}\"", name), topic.err);
    add_topic(name, topic.partition_cnt, partitions);
  }
}

List list_of(const Partitions& partitions, int64_t offset) {
  List list(rd_kafka_topic_partition_list_new(static_cast<int>(partitions.size())));
  for (const auto& [topic, number] : partitions)
    rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), number)->offset = offset;
  return list;
}

/// Reads the valid offsets of an answer, and returns its first error.
rd_kafka_resp_err_t read_offsets(const rd_kafka_topic_partition_list_t& list, KafkaOffsets& offsets) {
  for (const rd_kafka_topic_partition_t& each : std::span(list.elems, list.cnt)) {
    if (each.err != RD_KAFKA_RESP_ERR_NO_ERROR) return each.err;
    if (each.offset >= 0) offsets[{each.topic, each.partition}] = each.offset;
  }
  return RD_KAFKA_RESP_ERR_NO_ERROR;
}

/// Asks again until the timeout, since leaders and coordinators move, and those of a new topic take a moment.
KafkaOffsets ask(const Client& client, std::string_view action, decltype(&rd_kafka_committed) question,
                 const Partitions& partitions, int64_t argument, Duration timeout) {
  constexpr Duration kPause(50);
  if (partitions.empty()) return {};
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  const auto left = [&] { return std::chrono::ceil<Duration>(deadline - std::chrono::steady_clock::now()); };
  for (;; std::this_thread::sleep_for(kPause)) {
    const List list = list_of(partitions, argument);
    KafkaOffsets offsets;
    rd_kafka_resp_err_t error = question(client.get(), list.get(), millis(left()));
    if (error == RD_KAFKA_RESP_ERR_NO_ERROR) error = read_offsets(*list, offsets);
    if (error == RD_KAFKA_RESP_ERR_NO_ERROR) return offsets;
    if (left() < 2 * kPause) client.fail(action, error);
  }
}

KafkaOffsets bounds(const Client& client, const Partitions& partitions, int64_t which, Duration timeout) {
  constexpr std::string_view kAction = "learn the partitions' offsets";
  KafkaOffsets offsets = ask(client, kAction, rd_kafka_offsets_for_times, partitions, which, timeout);
  if (offsets.size() != partitions.size()) client.fail(kAction, RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE);
  return offsets;
}

}  // namespace

Partitions find_partitions(Client& client, const KafkaTopics& topics) {
  Partitions partitions;
  if (topics.pattern()) add_topics(client, *client.list_topics(), topics.pattern(), partitions);
  for (const std::string& name : topics.names()) add_topic(name, client.count_partitions(name), partitions);
  return partitions;
}

Partitions list_partitions(const Client& client, const KafkaTopics& topics, Duration timeout) {
  // Without a pattern, the request is for the topics that the client has a handle on.
  std::vector<Owned<rd_kafka_topic_t>> handles;
  handles.reserve(topics.names().size());
  for (const std::string& name : topics.names()) handles.push_back(client.topic(name));
  const rd_kafka_metadata_t* answer = nullptr;
  const auto error = rd_kafka_metadata(client.get(), topics.pattern() ? 1 : 0, nullptr, &answer, millis(timeout));
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR) client.fail("list the partitions", error);
  Partitions partitions;
  add_topics(client, *Owned<const rd_kafka_metadata_t>(answer), topics.pattern(), partitions);
  return partitions;
}

KafkaOffsets earliest_offsets(const Client& client, const Partitions& partitions, Duration timeout) {
  return bounds(client, partitions, RD_KAFKA_OFFSET_BEGINNING, timeout);
}

KafkaOffsets latest_offsets(const Client& client, const Partitions& partitions, Duration timeout) {
  return bounds(client, partitions, RD_KAFKA_OFFSET_END, timeout);
}

KafkaOffsets offsets_at(const Client& client, const Partitions& partitions, Timestamp time, Duration timeout) {
  // Negative times have other meanings.
  return ask(client, "look up the offsets of " + to_string(time), rd_kafka_offsets_for_times, partitions,
             std::max<int64_t>(time.millis(), 0), timeout);
}

KafkaOffsets committed_offsets(const Client& client, const Partitions& partitions, Duration timeout) {
  return ask(client, "read the group's offsets", rd_kafka_committed, partitions, RD_KAFKA_OFFSET_INVALID, timeout);
}

void commit_offsets(const Client& client, const KafkaOffsets& offsets, Duration timeout) {
  const List list(rd_kafka_topic_partition_list_new(static_cast<int>(offsets.size())));
  for (const auto& [partition, offset] : offsets)
    rd_kafka_topic_partition_list_add(list.get(), partition.topic.c_str(), partition.number)->offset = offset;
  const Owned<rd_kafka_queue_t> replies(rd_kafka_queue_new(client.get()));
  rd_kafka_resp_err_t error = rd_kafka_commit_queue(client.get(), list.get(), replies.get(), nullptr, nullptr);
  if (error == RD_KAFKA_RESP_ERR_NO_ERROR) {
    const Owned<rd_kafka_event_t> reply(rd_kafka_queue_poll(replies.get(), millis(timeout)));
    error = reply ? rd_kafka_event_error(reply.get()) : RD_KAFKA_RESP_ERR__TIMED_OUT;
  }
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR) client.fail("commit offsets to the job's consumer group", error);
}

std::string cluster_id(const Client& client) {
  char* const id = rd_kafka_clusterid(client.get(), 1000);
  if (id == nullptr) return {};
  std::string text = id;
  rd_kafka_mem_free(client.get(), id);
  return text;
}

}  // namespace millrace::kafka
