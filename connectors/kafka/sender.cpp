#include <millrace/connectors/kafka/record.hpp>
#include <millrace/connectors/kafka/sender.hpp>
#include <millrace/engine/base/random_name.hpp>
#include <millrace/engine/runtime/bad_record_policy.hpp>
#include <millrace/engine/runtime/job_services.hpp>

#include <algorithm>

namespace millrace::kafka {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Mode = Sender::Mode;

/// A tag is a block's position, and below it this many bits for the message's index in the block.
constexpr int kIndexBits = 20;
static_assert(Spool::kBlockSize <= size_t{1} << kIndexBits);

constexpr size_t kMostBlocksPerTransaction = 1024;
/// An open transaction holds up every committed reader, so none takes on more blocks after this long.
constexpr Duration kTransactionLength = 500ms;
/// The same error this often, with nothing written between, is not going to pass.
constexpr int kMostRepeats = 3;

Duration transaction_timeout(const KafkaConnection& connection, Mode mode) {
  // The longer one is the most that brokers allow by default.
  const Duration usual = mode == Mode::all_or_nothing ? 15min : 1min;
  return Duration(number_property(connection, "transaction.timeout.ms").value_or(usual.count()));
}

std::string prefix_of(const KafkaConnection& connection) {
  const auto chosen = connection.properties().find("transactional.id");
  return chosen == connection.properties().end() ? "millrace" : chosen->second.reveal();
}

Reject reject_of(const Outgoing& message, const std::string& topic) {
  const auto owned = [](Outgoing::Nullable bytes) {
    return bytes ? std::optional(Bytes{std::string(*bytes)}) : std::nullopt;
  };
  KafkaRecord<> record{.topic = topic, .key = owned(message.key), .value = owned(message.value)};
  if (message.millis != 0) record.timestamp = Timestamp::from_millis(message.millis);
  message.for_each_header([&](std::string_view name, Outgoing::Nullable value) {
    record.headers.push_back({std::string(name), owned(value)});
  });
  Encoder encoded;
  Coder<KafkaRecord<>>::encode(record, encoded);
  return {.element = std::string(message.value.value_or("")), .encoded_element = {std::string(encoded.view())}};
}

}  // namespace

Sender::Sender(const StageContext& stage, KafkaConnection connection, std::string topic, Mode mode,
               const TopicRules& rules, Spool& spool, std::function<void()> on_progress)
    : stage_(stage),
      name_(stage.on_lane(0).user().transform),
      topic_(std::move(topic)),
      mode_(mode),
      transaction_timeout_(transaction_timeout(connection, mode)),
      transactional_id_(fmt::format("{}:{}:{}:{}", prefix_of(connection), stage.options().job_name, topic_, name_)),
      marker_group_(fmt::format("{}:{}:{}", prefix_of(connection), stage.job_id(), name_)),
      claim_(random_name(16)),
      connection_(mode == Mode::at_least_once ? std::move(connection)
                                              : connection.with_property("transactional.id", transactional_id_)),
      rules_(rules),
      spool_(spool),
      on_progress_(std::move(on_progress)),
      is_in_doubt_(stage.has_resumed()),
      blocks_per_transaction_(kMostBlocksPerTransaction),
      may_commit_(mode != Mode::all_or_nothing),
      thread_([this] { run(); }) {}

Sender::~Sender() {
  bell_.stop();
  thread_.join();
}

void Sender::allow_commit() {
  may_commit_ = true;
  bell_.ring();
}

bool Sender::await_sent() {
  is_awaited_ = true;
  std::unique_lock lock(mutex_);
  while (spool_.released().blocks > 0 && (may_commit_ || !awaits_leave_)) {
    // Nothing announces that a job is cancelled.
    if (stage_.job().is_stopping()) return false;
    progressed_.wait_for(lock, 50ms);
  }
  return true;
}

void Sender::run() {
  try {
    for (;;) {
      try {
        if (!producer_) connect();
        take_reports();
        if (!spool_.at(next_position_)) {
          producer_->wait();
        } else if (mode_ == Mode::at_least_once) {
          send_next_block();
        } else {
          send_transaction();
        }
      } catch (const Setback& setback) {
        recover(setback);
      }
    }
  } catch (const Bell::Stopped&) {  // NOLINT(bugprone-empty-catch): the spool keeps what is unsent.
  } catch (const std::exception& error) {
    stage_.job().fail(std::make_exception_ptr(JobError(name_, error.what())));
    stage_.loop().make_waker([] {})();
  }
  producer_.reset();
}

void Sender::connect() {
  const bool is_transactional = mode_ != Mode::at_least_once;
  const char* const linger = is_transactional ? "5" : "1";
  const std::string timeout = std::to_string(transaction_timeout_.count());
  Properties defaults = rules_.producer_limits();
  defaults.insert(defaults.end(), {{"linger.ms", suspects_.empty() ? linger : "0"},
                                   {"transaction.timeout.ms", timeout},
                                   // Without a transaction, messages wait for ever.
                                   {"message.timeout.ms", is_transactional ? timeout : "0"}});
  producer_.emplace(connection_, topic_, std::move(defaults), stage_, bell_);
  if (is_transactional) take_over();
  flights_.clear();
  next_position_ = spool_.begin();
}

void Sender::take_over() {
  // On a new cluster, asking also brings the coordinator of groups into being. A job that died in the middle of its
  // claim has left a transaction open, which only taking over will end.
  const std::optional<std::string> holder =
      producer_->read_note(transactional_id_, has_claimed_ ? Producer::Pending::awaited : Producer::Pending::ignored);
  if (has_claimed_ && holder.value_or(claim_) != claim_) stop_as_fenced();
  // An older copy of a job must not fence the one that is running. A commit that is under way may still mend the
  // marker.
  if (is_in_doubt_ && !has_claimed_ && !spool_.agrees_with(read_marker(Producer::Pending::ignored))) check_marker();
  producer_->take_over();
  if (!has_claimed_) {
    transaction_began_ = Clock::now();
    producer_->begin();
    producer_->commit(transactional_id_, claim_);
    transaction_began_.reset();
    has_claimed_ = true;
  }
  if (!is_in_doubt_) return;
  const uint64_t marker = check_marker();
  is_in_doubt_ = false;
  if (marker == 0 && spool_.released().blocks > 0) {
    stage_.job().logger.write(LogLevel::info, name_,
                              "Kafka has no marker of this job, so all output in the checkpoint is sent. If the marker "
                              "has expired (offsets.retention.minutes), some of it may be there already");
  }
  const uint64_t before = spool_.begin();
  spool_.remove_through(marker);
  if (spool_.begin() != before) note_progress();
}

uint64_t Sender::read_marker(Producer::Pending pending) {
  return std::strtoull(producer_->read_note(marker_group_, pending).value_or("").c_str(), nullptr, 16);
}

uint64_t Sender::check_marker() {
  const uint64_t marker = read_marker(Producer::Pending::awaited);
  if (spool_.agrees_with(marker)) return marker;
  throw KafkaError(fmt::format(
      R"(this job and the topic "{}" disagree on what has been committed, as when an older copy of the job directory is )"
      "put back. Going on would repeat or lose messages. Put back the latest copy, or start again with --reset, which "
      R"(writes everything anew. To go on regardless, first delete the consumer group "{}")",
      topic_, marker_group_));
}

void Sender::recover(const Setback& setback) {
  const std::optional<SteadyTime> began = std::exchange(transaction_began_, std::nullopt);
  const auto age = began ? Clock::now() - *began : Clock::duration();
  // A transaction this young cannot have timed out. For an older one, take_over() asks who holds the id.
  if (began && setback.is_fencing() && age < transaction_timeout_ / 2) stop_as_fenced();

  const bool has_timed_out = setback.is_outage() || setback.is_fencing();
  const bool may_be_too_long = mode_ == Mode::all_or_nothing && age >= transaction_timeout_;
  if (may_be_too_long || !(has_timed_out || (setback.is_refusal() && !suspects_.empty()))) {
    repeats_ = std::exchange(last_setback_, setback.code()) == setback.code() ? repeats_ + 1 : 1;
    if (repeats_ >= kMostRepeats) {
      throw KafkaError(fmt::format("{}{}", setback.what(),
                                   may_be_too_long ? "; the output does not fit one transaction.timeout.ms, and "
                                                     "--checkpointInterval would send it in several transactions"
                                                   : ""));
    }
  }
  stage_.job().logger.write(LogLevel::warn, name_, fmt::format("{}; trying again", setback.what()));
  producer_.reset();
  blocks_per_transaction_ = 1;
  sent_alone_.reset();
  if (!setback.is_refusal()) return;
  try {
    rules_ = TopicRules::ask(connection_, topic_, stage_);
  } catch (const KafkaError&) {  // NOLINT(bugprone-empty-catch): the next producer waits for the cluster.
  }
}

void Sender::stop_as_fenced() const {
  throw KafkaError(fmt::format(
      R"(fenced: another job named "{}" has begun to write to "{}". Jobs that are to run together each need a --jobName)",
      stage_.options().job_name, topic_));
}

void Sender::send_transaction() {
  const SteadyTime began = Clock::now();
  transaction_began_ = began;
  producer_->begin();
  const auto is_long = [&] {
    return flights_.size() >= blocks_per_transaction_ ||
           Clock::now() - began >= std::min(kTransactionLength, transaction_timeout_ / 4);
  };
  uint64_t last_id = 0;
  while (const std::optional<uint64_t> id = send_next_block()) {
    last_id = *id;
    if (mode_ == Mode::exactly_once && is_long()) break;
  }
  flush();
  if (!may_commit_) {
    awaits_leave_ = true;
    progressed_.notify_all();
    while (!may_commit_) producer_->wait();
  }
  is_in_doubt_ = true;
  const std::string marker = fmt::format("{:016x}", last_id);
  producer_->commit(marker_group_, marker);
  is_in_doubt_ = false;
  transaction_began_.reset();
  if (is_awaited_ && !spool_.at(next_position_)) await_visible(marker);
  blocks_per_transaction_ = std::min(2 * blocks_per_transaction_, kMostBlocksPerTransaction);
  flights_.clear();
  spool_.remove(next_position_);
  note_progress();
}

// A commit returns before readers can see it, and what runs after this job may read the topic at once. The next
// transaction cannot begin until they can, so it makes one that changes nothing.
void Sender::await_visible(const std::string& marker) {
  try {
    producer_->begin();
    producer_->commit(marker_group_, marker);
  } catch (const Setback&) {  // NOLINT(bugprone-empty-catch): the output is committed, whatever became of this.
  }
}

std::optional<uint64_t> Sender::send_next_block() {
  const std::optional<Spool::Block> block = spool_.at(next_position_);
  if (!block) return std::nullopt;
  bell_.wait(0ms);
  const std::shared_ptr<const Encoder> bytes = block->records->read();
  Tag tag = next_position_++ << kIndexBits;
  flights_.emplace_back();
  for (Decoder in(bytes->view()); in.remaining() > 0; ++tag) send(Outgoing::unpack(in), tag, block->id);
  flights_.back().is_queued = true;
  take_reports();
  return block->id;
}

void Sender::send(const Outgoing& message, Tag tag, uint64_t block_id) {
  const auto refusal = refused_.find(tag);
  if (const auto reason = refusal == refused_.end() ? rules_.objection(message) : refusal->second) {
    set_aside(message, tag, block_id, *reason);
    return;
  }
  const bool is_suspect = suspects_.contains(tag);
  if (is_suspect) {
    flush();
    sent_alone_ = tag;
  }
  while (!producer_->try_send(message, tag)) {
    const size_t before = producer_->unreported();
    take_reports();
    if (producer_->unreported() == before) producer_->wait();
  }
  ++flights_.back().unconfirmed;
  if (is_suspect) flush();
}

void Sender::set_aside(const Outgoing& message, Tag tag, uint64_t block_id, const std::string& reason) {
  JobServices& job = stage_.job();
  if (!rejects_bad_records(job.options, job.bounded))
    throw KafkaError(reason + " (--onBadRecord=reject sets such records aside and carries on)");
  refused_.emplace(tag, reason);
  if (!set_aside_.insert(tag).second) return;
  Reject reject = reject_of(message, topic_);
  reject.transform = name_;
  reject.reason = reason;
  job.rejects.write_alone(reject, fmt::format("kafka-{:016x}-{}", block_id, tag & ((Tag{1} << kIndexBits) - 1)));
  job.rejects.count(reject);
}

void Sender::take_reports() {
  std::optional<Setback> failure;
  const auto take = [&](Tag tag, int code) {
    if (code == 0) {
      --flights_[(tag >> kIndexBits) - (next_position_ - flights_.size())].unconfirmed;
      return;
    }
    if (!failure) failure = producer_->explain(code);
    if (!Setback(code, "").is_refusal()) return;
    suspects_.insert(tag);
    if (tag == sent_alone_) refused_.emplace(tag, failure->what());
  };
  producer_->take_reports(take);
  if (failure) {
    // The report of the batch at fault may follow those of the messages that were dropped because of it.
    for (const auto end = Clock::now() + 1s; producer_->unreported() > 0 && Clock::now() < end;) {
      bell_.wait(100ms);
      producer_->take_reports(take);
    }
    throw Setback(*failure);
  }
  if (mode_ != Mode::at_least_once) return;
  const auto open = std::find_if(flights_.begin(), flights_.end(),
                                 [](const Flight& flight) { return !flight.is_queued || flight.unconfirmed > 0; });
  if (open == flights_.begin()) return;
  flights_.erase(flights_.begin(), open);
  spool_.remove(next_position_ - flights_.size());
  note_progress();
}

void Sender::flush() {
  for (take_reports(); producer_->unreported() > 0; take_reports()) producer_->wait();
}

void Sender::note_progress() {
  repeats_ = 0;
  const Tag first = spool_.begin() << kIndexBits;
  suspects_.erase(suspects_.begin(), suspects_.lower_bound(first));
  refused_.erase(refused_.begin(), refused_.lower_bound(first));
  set_aside_.erase(set_aside_.begin(), set_aside_.lower_bound(first));
  on_progress_();
  const std::lock_guard lock(mutex_);
  progressed_.notify_all();
}

}  // namespace millrace::kafka
