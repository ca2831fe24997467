#pragma once

#include <millrace/connectors/kafka/client.hpp>
#include <millrace/connectors/kafka/outgoing.hpp>
#include <millrace/engine/runtime/stage.hpp>

#include <condition_variable>

namespace millrace::kafka {

/// What the sending thread sleeps on. Any thread may ring it.
class Bell {
 public:
  /// Unwinds the sending thread.
  struct Stopped {};

  void ring();
  void stop();
  /// Returns once it has rung since the last call, or after `timeout`. Throws Stopped from stop() on.
  void wait(Duration timeout);

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  bool has_rung_ = false;
  bool is_stopped_ = false;
};

/// An error after which the producer is of no more use. A new one may succeed.
class Setback : public KafkaError {
 public:
  Setback(int code, const std::string& text) : KafkaError(text), code_(code) {}

  int code() const { return code_; }
  /// The broker did not answer in time.
  bool is_outage() const;
  /// Another producer has taken the transactional id, or else the transaction has timed out.
  bool is_fencing() const;
  /// The broker objects to some message of a batch.
  bool is_refusal() const;

 private:
  int code_;
};

/// One librdkafka producer for one topic, used by one thread at a time. Its calls wait out an outage, and say so in the
/// log. They throw Setback, and Bell::Stopped.
class Producer {
 public:
  /// The caller's name for a message.
  using Tag = uint64_t;

  Producer(const KafkaConnection& connection, const std::string& topic, Properties defaults, const ClientLog& log,
           Bell& bell);
  Producer(const Producer&) = delete;
  Producer& operator=(const Producer&) = delete;
  /// Drops what is unsent, and tries briefly to abort an open transaction.
  ~Producer();

  /// Queues a copy. Returns false if the queue is full.
  bool try_send(const Outgoing& message, Tag tag);
  size_t unreported() const { return unreported_; }
  /// Passes on the delivery reports that have come, each with an rd_kafka_resp_err_t. More ring the bell.
  void take_reports(FunctionRef<void(Tag, int code)> take);
  /// Sleeps on the bell.
  void wait();
  /// What lies behind the code of a failed delivery.
  Setback explain(int code) const;

  /// Fences every earlier producer with this transactional id, and waits until its last transaction has an outcome.
  void take_over();
  void begin();
  /// Commits, together with `note` as the metadata of `group`'s offset. Every message must have been reported.
  void commit(const std::string& group, const std::string& note);
  /// What to do about an open transaction that may yet change a note.
  enum class Pending : uint8_t { awaited, ignored };
  /// The last note committed to `group`, unless there is none or it has expired.
  std::optional<std::string> read_note(const std::string& group, Pending pending);

 private:
  rd_kafka_error_s* add_note(const std::string& group, const std::string& note);
  /// Makes a call, which gets a timeout in milliseconds, again for as long as its error is retriable.
  void persist(std::string_view action, FunctionRef<rd_kafka_error_s*(int)> call);
  void complain_if_long(std::string_view action, std::string_view cause);

  const KafkaConnection connection_;
  const std::string topic_name_;
  const ClientLog log_;
  Bell& bell_;
  /// Shared with a call that has been given up on.
  const std::shared_ptr<Client> client_;
  Owned<rd_kafka_topic_s> topic_;
  Owned<rd_kafka_queue_s> events_;
  size_t unreported_ = 0;
  bool is_in_transaction_ = false;
  SteadyTime next_complaint_;
};

}  // namespace millrace::kafka
