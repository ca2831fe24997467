#pragma once

#include <millrace/connectors/kafka/producer.hpp>
#include <millrace/connectors/kafka/topic_rules.hpp>
#include <millrace/connectors/text/spool.hpp>

#include <set>
#include <thread>

namespace millrace::kafka {

/// A thread that sends a spool's released blocks to a topic, and removes each once Kafka has it for good.
///
/// A transaction holds whole blocks and, as the job's *marker*, the id of the last. Whatever goes wrong, the way on is
/// the same as after a crash: a new producer fences the old, reads the marker, and sends what comes after it. What that
/// cannot mend fails the job.
class Sender {
 public:
  enum class Mode : uint8_t {
    at_least_once,
    /// In as many short transactions as it takes.
    exactly_once,
    /// All blocks, which are released together, in one transaction that waits for allow_commit().
    all_or_nothing,
  };

  /// `on_progress` runs on the thread when blocks have been removed.
  Sender(const StageContext& stage, KafkaConnection connection, std::string topic, Mode mode, const TopicRules& rules,
         Spool& spool, std::function<void()> on_progress);
  Sender(const Sender&) = delete;
  Sender& operator=(const Sender&) = delete;
  /// Leaves what is unsent in the spool.
  ~Sender();

  // Any thread may call these.

  void notice_release() { bell_.ring(); }
  void allow_commit();
  /// Waits until no released block is left, or only allow_commit() is lacking. False if the job stopped first.
  bool await_sent();

 private:
  using Tag = Producer::Tag;
  /// A block whose messages are on their way.
  struct Flight {
    size_t unconfirmed = 0;
    bool is_queued = false;
  };

  void run();
  void connect();
  void take_over();
  /// 0 if there is none.
  uint64_t read_marker(Producer::Pending pending);
  /// The same, but it fails the job if the spool does not agree.
  uint64_t check_marker();
  void recover(const Setback& setback);
  [[noreturn]] void stop_as_fenced() const;

  void send_transaction();
  void await_visible(const std::string& marker);
  /// Returns its id, or nothing if it is not released.
  std::optional<uint64_t> send_next_block();
  void send(const Outgoing& message, Tag tag, uint64_t block_id);
  void set_aside(const Outgoing& message, Tag tag, uint64_t block_id, const std::string& reason);
  void take_reports();
  void flush();
  void note_progress();

  const StageContext stage_;
  const std::string name_;
  const std::string topic_;
  const Mode mode_;
  const Duration transaction_timeout_;
  const std::string transactional_id_;
  /// Named by the job's random id, so that no other job's marker can be taken for this one's.
  const std::string marker_group_;
  /// What this run has noted in the group that is named as the transactional id, to say that it holds that id.
  const std::string claim_;
  const KafkaConnection connection_;
  TopicRules rules_;
  Spool& spool_;
  const std::function<void()> on_progress_;

  Bell bell_;
  std::optional<Producer> producer_;
  bool has_claimed_ = false;
  /// Whether Kafka's marker may differ from the spool's.
  bool is_in_doubt_;
  std::optional<SteadyTime> transaction_began_;
  size_t blocks_per_transaction_;
  /// The blocks before `next_position_` that have not been removed.
  std::deque<Flight> flights_;
  uint64_t next_position_ = 0;
  int last_setback_ = 0;
  int repeats_ = 0;

  /// A broker refuses whole batches. Their messages are then sent one at a time, to learn which it objects to.
  std::set<Tag> suspects_;
  std::optional<Tag> sent_alone_;
  std::map<Tag, std::string> refused_;
  std::set<Tag> set_aside_;

  std::mutex mutex_;
  std::condition_variable progressed_;
  std::atomic<bool> may_commit_;
  /// The job is ending.
  std::atomic<bool> is_awaited_ = false;
  std::atomic<bool> awaits_leave_ = false;
  std::thread thread_;
};

}  // namespace millrace::kafka
