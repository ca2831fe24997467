#include <millrace/connectors/kafka/aligner.hpp>
#include <millrace/connectors/kafka/cursors.hpp>
#include <millrace/connectors/kafka/emitter.hpp>
#include <millrace/connectors/kafka/fetcher.hpp>
#include <millrace/connectors/kafka/monitor.hpp>
#include <millrace/connectors/kafka/quiet_watch.hpp>
#include <millrace/connectors/kafka/stall_watch.hpp>
#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/options/pipeline_options.hpp>
#include <millrace/engine/runtime/status.hpp>

#include <librdkafka/rdkafka.h>

#include <deque>

namespace millrace::kafka {
namespace {

constexpr size_t kRecordsPerRead = 1000;
/// Between tries, while a format's server is away.
constexpr Duration kFormatPause(250);
/// Stands for a record's size, which is not known before it is fetched.
constexpr double kNominalRecordSize = 100;

/// After these librdkafka has skipped records, or will never fetch any.
bool is_fatal(int error) {
  switch (error) {
    case RD_KAFKA_RESP_ERR__BAD_MSG:
    case RD_KAFKA_RESP_ERR__BAD_COMPRESSION:
    case RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED:
    case RD_KAFKA_RESP_ERR__FATAL:
    case RD_KAFKA_RESP_ERR_INVALID_MSG:
    case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
    case RD_KAFKA_RESP_ERR_UNSUPPORTED_COMPRESSION_TYPE:
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
      return true;
    default:
      return false;
  }
}

/// For a split that has moved to another worker before its checkpoint was durable.
void commit_alone(const KafkaConnection& member, PendingCommit& pending) {
  const std::optional<KafkaOffsets> offsets = pending.take();
  if (!offsets) return;
  try {
    Logger silent(LogLevel::off);
    commit_offsets(Client(member, consumer_settings(), {silent, ""}), *offsets, member.timeout());
  } catch (const KafkaError& error) {
    log::warn("{}; the job goes on, but lag tools will show it behind", error.what());
  }
}

class TopicSplit final : public Split {
 public:
  explicit TopicSplit(std::shared_ptr<const ReadPlan> plan) : plan_(std::move(plan)), options_(plan_->options) {}

  void restore(Decoder& in) {
    if (plan_->is_distributed) share_.restore(in);
    cursors_.restore(in);
    is_placed_ = true;
  }

  /// Settles the start and the end here, so that they are the same whenever and however often a share is begun.
  std::vector<std::unique_ptr<Split>> divide(size_t workers) override {
    std::vector<std::unique_ptr<Split>> splits;
    if (is_placed_) return splits;
    Logger silent(LogLevel::off);
    Client prober(in_group(options_.connection, ""), consumer_settings(), {silent, ""});
    place_cursors(options_, find_partitions(prober, options_.topics), prober, {silent, ""}, cursors_);
    const std::string cluster = cluster_id(prober);
    for (Share& share : deal_shares(cursors_, workers)) {
      auto split = std::make_unique<TopicSplit>(plan_);
      for (auto at = cursors_.all.begin(); at != cursors_.all.end();) {
        const auto cursor = at++;
        if (share.has(cursor->first)) split->cursors_.all.insert(cursors_.all.extract(cursor));
      }
      split->cursors_.cluster = cluster;
      split->share_ = std::move(share);
      split->is_placed_ = true;
      splits.push_back(std::move(split));
    }
    return splits;
  }

  double remaining() const override {
    double records = 0;
    for (const auto& [partition, cursor] : cursors_.all) {
      const int64_t end = options_.end ? cursor.end : cursor.latest.value_or(0);
      records += static_cast<double>(std::max<int64_t>(end - cursor.position, 0));
    }
    return records * kNominalRecordSize;
  }

  void start(const StageContext& stage) override {
    stage_ = &stage;
    prober_.emplace(as_member(), consumer_settings(), stage);
    fetcher_.emplace(options_.connection, stage, !options_.end);
    const Partitions all = find_partitions(*prober_, options_.topics);
    present_ = share_.of(all);
    check_cluster();
    if (!std::exchange(is_placed_, true)) place_cursors(options_, present_, *prober_, stage, cursors_);
    for (auto& [partition, cursor] : cursors_.all) {
      if (cursor.id == kNoSplit) cursor.id = stage.new_split_id();
    }
    if (cursors_.all.empty() && all.empty()) report_no_match();
    if (!options_.end) adopt(present_);
    // A partition whose leader is not known when it starts would wait half a second.
    find_partitions(fetcher_->client(), options_.topics);
    quiet_.start();
    for (size_t lane = 0; lane < stage.lanes(); ++lane) emitters_.emplace_back(*plan_);
  }

  ReadResult read(Turn& turn) override {
    if (!wake_) begin_fetching(turn);
    while (unfinished_ > 0 || !options_.end) {
      if (aligner_.is_due()) align();
      if (next_run_ == haul_->runs.size() && !refill()) return ReadResult::waiting;
      const Haul::Run& run = haul_->runs[next_run_];
      const auto found = run.topic == nullptr ? cursors_.all.end()
                                              : cursors_.all.find({rd_kafka_topic_name(run.topic), run.partition});
      if (found == cursors_.all.end()) {
        ++next_run_;
        note_trouble("Kafka", run);
        continue;
      }
      auto& [partition, cursor] = *found;
      next_record_ = std::max(next_record_, run.begin);
      if (cursor.is_done() || hauls_taken_ < cursor.first_haul) {
        ++next_run_;
      } else if (run.error != 0) {
        ++next_run_;
        handle_event(partition, cursor, run);
      } else if (is_replaced(cursor)) {
        relocate(partition, cursor, true);
      } else if (const Slice slice = next_slice(partition, cursor, run); !prepare_formats(plan_->shape, slice)) {
        turn.wait_for(kFormatPause);
        return ReadResult::waiting;
      } else {
        move_on(partition, cursor, run);
        if (slice.begin == slice.end) continue;
        emit(slice, cursor, turn);
        return ReadResult::more;
      }
    }
    return ReadResult::done;
  }

  bool list_parts(std::vector<SplitStatus>& parts) const override {
    if (options_.end) return false;
    if (monitor_) monitor_->watch_ends();
    quiet_.list_parts(cursors_, *fetcher_, parts);
    return true;
  }

  void report_status(std::vector<InputStatus>& inputs) const override {
    for (const auto& [partition, cursor] : cursors_.all) {
      if (cursor.is_gone || cursor.is_done()) continue;
      InputStatus input{.name = to_string(partition), .unit = InputStatus::Unit::records, .id = cursor.id};
      const int64_t end = options_.end ? cursor.end : std::max(cursor.latest.value_or(-1), fetcher_->end_of(partition));
      if (end >= 0 && end != Cursor::kEndless) input.backlog = std::max<int64_t>(end - cursor.position, 0);
      inputs.push_back(std::move(input));
    }
  }

  bool save(Encoder& out) const override {
    if (!is_placed_) return false;
    if (plan_->is_distributed) share_.save(out);
    cursors_.save(out);
    return true;
  }

  std::function<void()> take_acknowledgement() override {
    if (!monitor_ || !commits()) return {};
    KafkaOffsets offsets;
    for (const auto& [partition, cursor] : cursors_.all) {
      if (!cursor.is_gone) offsets.emplace(partition, cursor.position);
    }
    if (offsets == acknowledged_) return {};
    acknowledged_ = offsets;
    if (!plan_->is_distributed) return [pending = pending_, offsets = std::move(offsets)] { pending->put(offsets); };
    return [pending = pending_, offsets = std::move(offsets), alive = std::weak_ptr(alive_), member = as_member()] {
      pending->put(offsets);
      if (alive.expired()) commit_alone(member, *pending);
    };
  }

 private:
  bool commits() const { return (stage_->is_checkpointed() || plan_->is_distributed) && !options_.end; }
  KafkaConnection as_member() const {
    return in_group(options_.connection, commits() ? own_group(options_, *stage_) : "");
  }

  void check_cluster() {
    const std::string id = cluster_id(*prober_);
    if (!id.empty() && !cursors_.cluster.empty() && id != cursors_.cluster) {
      throw KafkaError(
          fmt::format("the checkpoint has offsets in the Kafka cluster {}, but {} is the cluster {}; "
                      "--reset starts over",
                      cursors_.cluster, options_.connection.servers(), id));
    }
    if (!id.empty()) cursors_.cluster = id;
  }

  void report_no_match() const {
    const std::string news = fmt::format("no topic matches \"{}\"", printable(options_.topics.pattern().value_or("")));
    if (options_.end) throw KafkaError(news);
    log::warn("{} yet", news);
  }

  /// Partitions that are new start at their earliest record, wherever the job began.
  void adopt(const Partitions& present) {
    std::set<std::string_view> known_topics;
    for (auto& [partition, cursor] : cursors_.all) {
      known_topics.insert(partition.topic);
      const bool is_gone = !present.contains(partition);
      if (std::exchange(cursor.is_gone, is_gone) || !is_gone) continue;
      prober_->log(LogLevel::warn, fmt::format("{} is gone, with what it had from offset {} on", to_string(partition),
                                               cursor.position));
      // If it comes back, its landmark is the first thing to be fetched.
      if (wake_) fetch_anew(partition, cursor);
    }
    for (const KafkaPartition& partition : present) {
      const auto [at, is_new] = cursors_.all.try_emplace(partition);
      if (!is_new) continue;
      at->second.id = stage_->new_split_id();
      // A partition that was added began at 0. A topic may be old, and only now be ours to see.
      at->second.wants_earliest = !known_topics.contains(partition.topic);
      prober_->log(LogLevel::info, "found " + to_string(partition));
      if (wake_) fetch_anew(partition, at->second);
    }
  }

  /// Discards what has been fetched of it, and starts again from the cursor unless that is held or done.
  void fetch_anew(const KafkaPartition& partition, Cursor& cursor) {
    fetcher_->stop(partition);
    cursor.first_haul = hauls_taken_ + 1;
    if (!cursor.is_held && !cursor.is_done())
      fetcher_->start(partition, cursor.last ? cursor.last->offset : cursor.position);
  }

  void begin_fetching(const Turn& turn) {
    wake_ = turn.waker();
    fetcher_->on_arrival(wake_);
    for (auto& [partition, cursor] : cursors_.all) {
      if (cursor.is_done()) continue;
      fetch_anew(partition, cursor);
      ++unfinished_;
    }
    if (options_.end) return;
    const auto absorb = [this, alive = std::weak_ptr(alive_)] {
      if (!alive.expired()) absorb_survey();
    };
    monitor_.emplace(*prober_, fetcher_->client(), options_, share_, std::move(present_), pending_,
                     stage_->loop().make_waker(absorb));
  }

  /// False if nothing has come.
  bool refill() {
    const auto unused = std::ranges::find_if(hauls_, [](const Haul& haul) { return haul.readers == 0; });
    haul_ = unused != hauls_.end() ? &*unused : &hauls_.emplace_back();
    next_run_ = next_record_ = 0;
    ++hauls_taken_;
    fetcher_->take(*haul_, plan_->shape.key.has_value());
    if (haul_->runs.empty() && aligner_.holds_any()) align();
    return !haul_->runs.empty();
  }

  Cursor::Landmark landmark_at(size_t index) const { return {haul_->records[index].offset, haul_->digest(index)}; }

  /// Whether the next record lies where the cursor has found another, or none.
  bool is_replaced(const Cursor& cursor) const {
    const int64_t offset = haul_->records[next_record_].offset;
    return cursor.last && offset >= cursor.last->offset && offset < cursor.position &&
           landmark_at(next_record_) != cursor.last;
  }

  std::span<const Haul::Record> next_records(const Haul::Run& run) const {
    return std::span(haul_->records).subspan(next_record_, std::min(kRecordsPerRead, run.end - next_record_));
  }

  /// Those of the next records that are to be emitted.
  Slice next_slice(const KafkaPartition& partition, const Cursor& cursor, const Haul::Run& run) const {
    const auto records = next_records(run);
    const auto index_of = [&](int64_t offset) {
      return next_record_ + (std::ranges::lower_bound(records, offset, {}, &Haul::Record::offset) - records.begin());
    };
    return {&partition, haul_, index_of(cursor.position), index_of(cursor.end)};
  }

  void move_on(const KafkaPartition& partition, Cursor& cursor, const Haul::Run& run) {
    const auto records = next_records(run);
    if (records.back().offset >= cursor.position) cursor.last = landmark_at(next_record_ + records.size() - 1);
    advance(partition, cursor, records.back().offset + 1);
    next_record_ += records.size();
    if (next_record_ == run.end) ++next_run_;
    quiet_.note_records(cursor, cursors_);
    if (!options_.end) aligner_.note_records(cursor, records.size());
  }

  void emit(const Slice& slice, Cursor& cursor, Turn& turn) {
    std::atomic<int>& readers = haul_->readers;
    ++readers;
    turn.emit_as(cursor.id);
    turn.pass();
    Lane& lane = turn.context().lane();
    lane.event_time = Timestamp::min();
    emitters_[lane.index].emit(slice, turn);
    if (lane.event_time != Timestamp::min()) cursor.event_time = lane.event_time;
    --readers;
  }

  void advance(const KafkaPartition& partition, Cursor& cursor, int64_t position) {
    cursor.position = std::max(cursor.position, position);
    cursor.wants_earliest = false;
    if (!cursor.is_done()) return;
    fetcher_->stop(partition);
    --unfinished_;
  }

  void handle_event(const KafkaPartition& partition, Cursor& cursor, const Haul::Run& event) {
    const bool is_end = event.error == RD_KAFKA_RESP_ERR__PARTITION_EOF;
    // The last offsets may be a transaction's marker or its aborted records, so only this says that they are passed.
    if (is_end && event.error_offset >= cursor.position) return advance(partition, cursor, event.error_offset);
    if (is_end || event.error == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET ||
        event.error == RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE)
      return relocate(partition, cursor, false);
    const bool is_deleted =
        event.error == RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION || event.error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
    if (is_deleted && options_.end) prober_->fail("read " + to_string(partition), event.error);
    note_trouble(to_string(partition), event);
  }

  void note_trouble(const std::string& source, const Haul::Run& event) {
    const std::string news = fmt::format("cannot read {}: {}", source, event.error_text);
    if (is_fatal(event.error)) throw KafkaError(news);
    if (std::exchange(last_trouble_, event.error) != event.error) log::warn("{}; waiting", news);
  }

  /// If the brokers do not answer, the next fetch brings us back here.
  void relocate(const KafkaPartition& partition, Cursor& cursor, bool was_replaced) {
    find_place_again(options_, partition, was_replaced, *prober_, cursor);
    if (cursor.is_done()) --unfinished_;
    fetch_anew(partition, cursor);
  }

  void align() {
    aligner_.align(cursors_, [&](const KafkaPartition& partition, Cursor& cursor) { fetch_anew(partition, cursor); });
  }

  /// Between steps.
  void absorb_survey() {
    const std::optional<Survey> survey = monitor_->take_survey();
    if (!survey) return;
    if (survey->partitions) adopt(*survey->partitions);
    quiet_.note_survey(*survey, cursors_);
    for (const auto& [partition, offset] : survey->ends) cursors_.all.at(partition).latest = offset;
    if (aligner_.holds_any()) align();
    stalls_.look_for_laggard(cursors_, !survey->ends.empty(), *prober_);
    if (share_.count > 1 && !stage_->options().idle_timeout) stalls_.look_for_quiet_share(cursors_, *prober_);
  }

  const std::shared_ptr<const ReadPlan> plan_;
  const KafkaReadOptions& options_;
  const StageContext* stage_ = nullptr;
  bool is_placed_ = false;
  Share share_;
  Cursors cursors_;
  Partitions present_;
  size_t unfinished_ = 0;
  Aligner aligner_;
  QuietWatch quiet_;
  StallWatch stalls_;
  int last_trouble_ = 0;
  KafkaOffsets acknowledged_;
  const std::shared_ptr<PendingCommit> pending_ = std::make_shared<PendingCommit>();
  /// The event loop may still hold a handler of ours when we are gone.
  const std::shared_ptr<bool> alive_ = std::make_shared<bool>();
  std::function<void()> wake_;

  // Destroyed in the reverse of this order. The prober asks questions, which would wait behind the fetcher's requests.
  std::optional<Client> prober_;
  mutable std::optional<Fetcher> fetcher_;
  mutable std::optional<Monitor> monitor_;
  std::deque<Emitter> emitters_;
  std::deque<Haul> hauls_ = std::deque<Haul>(1);
  Haul* haul_ = &hauls_.front();
  uint64_t hauls_taken_ = 0;
  size_t next_run_ = 0;
  size_t next_record_ = 0;
};

class TopicSource final : public Source {
 public:
  explicit TopicSource(std::shared_ptr<const ReadPlan> plan) : plan_(std::move(plan)) {}

  std::vector<std::unique_ptr<Split>> make_splits(const Batch& /*input*/, size_t /*row*/) const override {
    std::vector<std::unique_ptr<Split>> splits;
    splits.push_back(std::make_unique<TopicSplit>(plan_));
    return splits;
  }

  std::unique_ptr<Split> restore(Decoder& in) const override {
    auto split = std::make_unique<TopicSplit>(plan_);
    split->restore(in);
    return split;
  }

 private:
  std::shared_ptr<const ReadPlan> plan_;
};

}  // namespace

std::shared_ptr<const Source> make_source(std::shared_ptr<const ReadPlan> plan) {
  return std::make_shared<TopicSource>(std::move(plan));
}

}  // namespace millrace::kafka
