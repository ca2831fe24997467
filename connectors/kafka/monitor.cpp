#include <millrace/connectors/kafka/monitor.hpp>

#include <librdkafka/rdkafka.h>

namespace millrace::kafka {
namespace {

using Clock = std::chrono::steady_clock;

constexpr Duration kSurveyInterval(500);
/// For each request. The end of a job may have to wait for it.
constexpr Duration kPatience = std::chrono::seconds(1);
/// A pattern needs the metadata of the whole cluster, so it is matched less often, and with more patience.
constexpr Duration kNamesInterval = std::chrono::seconds(1);
constexpr Duration kPatternInterval = std::chrono::seconds(10);
/// A new group, or one whose coordinator has moved, may need a second try.
constexpr int kFailuresBeforeWarning = 3;

/// The log has had them already.
void discard_errors(const Client& client) {
  const Owned<rd_kafka_queue_t> queue(rd_kafka_queue_get_main(client.get()));
  while (Owned<rd_kafka_event_t>(rd_kafka_queue_poll(queue.get(), 0))) {
  }
}

}  // namespace

void PendingCommit::put(KafkaOffsets offsets) {
  const std::lock_guard lock(mutex_);
  offsets_ = std::move(offsets);
}

void PendingCommit::put_back(KafkaOffsets offsets) {
  const std::lock_guard lock(mutex_);
  if (!offsets_) offsets_ = std::move(offsets);
}

std::optional<KafkaOffsets> PendingCommit::take() {
  const std::lock_guard lock(mutex_);
  return std::exchange(offsets_, std::nullopt);
}

Monitor::Monitor(const Client& prober, const Client& fetching, const KafkaReadOptions& options, const Share& share,
                 Partitions known, std::shared_ptr<PendingCommit> pending, std::function<void()> notify)
    : prober_(prober),
      fetching_(fetching),
      options_(options),
      share_(share),
      pending_(std::move(pending)),
      notify_(std::move(notify)),
      known_(std::move(known)),
      thread_([this] { run(); }) {}

Monitor::~Monitor() {
  {
    const std::lock_guard lock(mutex_);
    is_ending_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

std::optional<Survey> Monitor::take_survey() {
  const std::lock_guard lock(mutex_);
  return std::exchange(survey_, std::nullopt);
}

void Monitor::run() {
  const Duration interval = std::min(kSurveyInterval, options_.discovery_interval.value_or(kSurveyInterval));
  for (bool is_ending = false; !is_ending;) {
    std::unique_lock lock(mutex_);
    is_ending = changed_.wait_for(lock, interval, [&] { return is_ending_; });
    lock.unlock();
    if (!is_ending) survey();
    commit();
    discard_errors(prober_);
    discard_errors(fetching_);
  }
}

void Monitor::commit() {
  std::optional<KafkaOffsets> offsets = pending_->take();
  if (!offsets) return;
  try {
    commit_offsets(prober_, *offsets, 2 * kPatience);
    failed_commits_ = 0;
  } catch (const KafkaError& error) {
    if (++failed_commits_ == kFailuresBeforeWarning)
      prober_.log(LogLevel::warn, fmt::format("{}; the job goes on, but lag tools will show it behind", error.what()));
    pending_->put_back(std::move(*offsets));
  }
}

void Monitor::survey() {
  Survey news;
  try {
    if (discover()) news.partitions = known_;
    news.asked_at = Clock::now();
    if (watches_ends_) news.ends = latest_offsets(prober_, known_, kPatience);
  } catch (const Error& error) {
    prober_.log(LogLevel::debug, error.what());
  }
  if (!news.partitions && !watches_ends_) return;
  {
    const std::lock_guard lock(mutex_);
    if (survey_ && !news.partitions) news.partitions = std::move(survey_->partitions);
    survey_ = std::move(news);
  }
  notify_();
}

bool Monitor::discover() {
  const Duration usual = options_.topics.pattern() ? kPatternInterval : kNamesInterval;
  if (Clock::now() - last_discovery_ < options_.discovery_interval.value_or(usual)) return false;
  last_discovery_ = Clock::now();
  const Duration timeout = options_.topics.pattern() ? options_.connection.timeout() : kPatience;
  if (share_.of(list_partitions(prober_, options_.topics, timeout)) == known_) return false;
  // The client that fetches must know of them too, or it would wait minutes for its own next look.
  known_ = share_.of(list_partitions(fetching_, options_.topics, timeout));
  return true;
}

}  // namespace millrace::kafka
