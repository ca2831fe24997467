#include <millrace/connectors/kafka/fetcher.hpp>
#include <millrace/connectors/kafka/sample.hpp>

#include <librdkafka/rdkafka.h>

#include <condition_variable>

namespace millrace::kafka {
namespace {

constexpr size_t kMostPartitions = 16;
// For each end of the partitions, which share them.
constexpr int64_t kMostMessages = 2000;
constexpr size_t kMostBytes = size_t{4} << 20;

class Sampler {
 public:
  explicit Sampler(const KafkaConnection& connection)
      : timeout_(connection.timeout()), fetcher_(connection, {silent_, ""}, false) {
    fetcher_.on_arrival([this] {
      const std::lock_guard lock(mutex_);
      has_news_ = true;
      news_.notify_one();
    });
  }

  Client& client() { return fetcher_.client(); }

  void read(const KafkaOffsets& starts, KafkaOffsets ends, std::vector<std::string>& values) {
    for (const auto& [partition, offset] : starts) fetcher_.start(partition, offset);
    std::map<KafkaPartition, size_t> bytes;
    for (Haul haul; !ends.empty();) {
      fetcher_.take(haul, false);
      if (haul.runs.empty()) await_news();
      for (const Haul::Run& run : haul.runs) {
        if (run.error == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED) client().fail(kAction, run.error);
        const auto end = run.topic == nullptr ? ends.end() : ends.find({rd_kafka_topic_name(run.topic), run.partition});
        if (end == ends.end()) continue;
        // Of the errors, one is the partition's end. Reading the table will report the others.
        bool is_done = run.error != 0;
        size_t& taken = bytes[end->first];
        for (size_t at = run.begin; at < run.end && !is_done; ++at) {
          if (const auto value = haul.value(haul.records[at])) taken += values.emplace_back(*value).size();
          is_done = haul.records[at].offset + 1 >= end->second || taken >= kMostBytes / starts.size();
        }
        if (!is_done) continue;
        fetcher_.stop(end->first);
        ends.erase(end);
      }
    }
  }

 private:
  static constexpr std::string_view kAction = "read a sample of the messages";

  void await_news() {
    std::unique_lock lock(mutex_);
    const bool has_come = news_.wait_for(lock, timeout_, [&] { return std::exchange(has_news_, false); });
    lock.unlock();
    if (!has_come) client().fail(kAction, RD_KAFKA_RESP_ERR__TIMED_OUT);
  }

  Duration timeout_;
  /// What matters ends up in an exception.
  Logger silent_{LogLevel::off};
  std::mutex mutex_;
  std::condition_variable news_;
  bool has_news_ = false;
  Fetcher fetcher_;
};

}  // namespace

Sample take_sample(const KafkaReadOptions& options) {
  Sampler sampler(options.connection);
  const Partitions partitions = find_partitions(sampler.client(), options.topics);
  const KafkaOffsets earliest = earliest_offsets(sampler.client(), partitions, options.connection.timeout());
  KafkaOffsets ends = latest_offsets(sampler.client(), partitions, options.connection.timeout());
  std::erase_if(ends, [&](const auto& end) { return end.second <= earliest.at(end.first); });
  Sample sample;
  for (const auto& [partition, end] : ends) sample.offsets += end - earliest.at(partition);
  if (ends.empty()) return sample;
  // Every so many, so that each of several topics is likely to have its turn.
  const size_t step = (ends.size() + kMostPartitions - 1) / kMostPartitions;
  size_t index = 0;
  std::erase_if(ends, [&](const auto& /*end*/) { return index++ % step != 0; });

  const int64_t share = kMostMessages / std::ssize(ends);
  KafkaOffsets head_starts;
  KafkaOffsets head_ends;
  KafkaOffsets tail_starts;
  for (const auto& [partition, end] : ends) {
    const int64_t first = earliest.at(partition);
    const bool is_short = end - first <= 2 * share;
    tail_starts[partition] = is_short ? first : end - share;
    if (is_short || options.start.kind != KafkaPosition::Kind::earliest) continue;
    head_starts[partition] = first;
    head_ends[partition] = first + share;
  }
  sampler.read(head_starts, head_ends, sample.values);
  sampler.read(tail_starts, ends, sample.values);
  return sample;
}

}  // namespace millrace::kafka
