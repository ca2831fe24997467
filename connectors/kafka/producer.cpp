#include <millrace/connectors/kafka/producer.hpp>

#include <librdkafka/rdkafka.h>

#include <algorithm>
#include <bit>
#include <future>

namespace millrace::kafka {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// A call that blocks cannot be cancelled, so it is given this long, and longer only if that was not enough.
constexpr Duration kShortestCall = 500ms;
constexpr Duration kLongestCall = 4s;
constexpr Duration kNoteTimeout = 5s;
constexpr Duration kFirstComplaint = 5s;
constexpr Duration kComplaintInterval = 30s;

bool is_among(int code, std::initializer_list<rd_kafka_resp_err_t> codes) {
  return std::find(codes.begin(), codes.end(), code) != codes.end();
}

bool passes_by_itself(int code) {
  return is_among(code,
                  {RD_KAFKA_RESP_ERR__TIMED_OUT, RD_KAFKA_RESP_ERR__TIMED_OUT_QUEUE, RD_KAFKA_RESP_ERR__MSG_TIMED_OUT,
                   RD_KAFKA_RESP_ERR__TRANSPORT, RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN, RD_KAFKA_RESP_ERR__WAIT_COORD,
                   RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT, RD_KAFKA_RESP_ERR_COORDINATOR_LOAD_IN_PROGRESS,
                   RD_KAFKA_RESP_ERR_COORDINATOR_NOT_AVAILABLE, RD_KAFKA_RESP_ERR_NOT_COORDINATOR,
                   RD_KAFKA_RESP_ERR_UNSTABLE_OFFSET_COMMIT, RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE,
                   RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION, RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS,
                   RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS_AFTER_APPEND});
}

rd_kafka_error_t* as_error(rd_kafka_resp_err_t code) {
  return code == RD_KAFKA_RESP_ERR_NO_ERROR ? nullptr : rd_kafka_error_new(code, "%s", rd_kafka_err2str(code));
}

/// Notes lie on the first partition, which every topic has.
Owned<rd_kafka_topic_partition_list_t> place_of_notes(const std::string& topic) {
  Owned<rd_kafka_topic_partition_list_t> list(rd_kafka_topic_partition_list_new(1));
  rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), 0);
  return list;
}

Owned<rd_kafka_error_t> send_note(const Client& client, const std::string& topic, const std::string& group,
                                  const std::string& note) {
  const auto place = place_of_notes(topic);
  rd_kafka_topic_partition_t& offset = place->elems[0];
  offset.offset = 0;
  offset.metadata_size = note.size();
  offset.metadata = std::memcpy(rd_kafka_mem_malloc(nullptr, note.size()), note.data(), note.size());
  rd_kafka_consumer_group_metadata_t* const owner = rd_kafka_consumer_group_metadata_new(group.c_str());
  Owned<rd_kafka_error_t> error(
      rd_kafka_send_offsets_to_transaction(client.get(), place.get(), owner, kNoteTimeout.count()));
  rd_kafka_consumer_group_metadata_destroy(owner);
  return error;
}

ClientSettings producer_settings(Properties own) {
  Properties defaults{{"partitioner", "murmur2_random"},
                      {"enable.idempotence", "true"},
                      {"allow.auto.create.topics", "false"},
                      // Back-to-back transactions wait this long for the one before to end.
                      {"retry.backoff.ms", "10"}};
  std::move(own.begin(), own.end(), std::back_inserter(defaults));
  return {.is_producer = true,
          .defaults = std::move(defaults),
          .fixed = {{"delivery.report.only.error", "false"}},
          .events = RD_KAFKA_EVENT_DR | RD_KAFKA_EVENT_ERROR};
}

}  // namespace

void Bell::ring() {
  {
    const std::lock_guard lock(mutex_);
    has_rung_ = true;
  }
  changed_.notify_one();
}

void Bell::stop() {
  const std::lock_guard lock(mutex_);
  is_stopped_ = true;
  changed_.notify_one();
}

void Bell::wait(Duration timeout) {
  std::unique_lock lock(mutex_);
  if (timeout > 0ms) changed_.wait_for(lock, timeout, [&] { return has_rung_ || is_stopped_; });
  if (is_stopped_) throw Stopped();
  has_rung_ = false;
}

bool Setback::is_outage() const { return passes_by_itself(code_); }

bool Setback::is_fencing() const {
  return is_among(
      code_, {RD_KAFKA_RESP_ERR__FENCED, RD_KAFKA_RESP_ERR_PRODUCER_FENCED, RD_KAFKA_RESP_ERR_INVALID_PRODUCER_EPOCH});
}

bool Setback::is_refusal() const {
  return is_among(code_, {RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE, RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE,
                          RD_KAFKA_RESP_ERR_INVALID_RECORD, RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP});
}

Producer::Producer(const KafkaConnection& connection, const std::string& topic, Properties defaults,
                   const ClientLog& log, Bell& bell)
    : connection_(connection),
      topic_name_(topic),
      log_(log),
      bell_(bell),
      client_(std::make_shared<Client>(connection, producer_settings(std::move(defaults)), log)),
      topic_(client_->topic(topic)),
      events_(rd_kafka_queue_get_main(client_->get())) {
  // Without a connection in hand, librdkafka would put off its first requests for up to a second.
  persist("reach Kafka", [&](int timeout) {
    const rd_kafka_metadata_t* metadata = nullptr;
    const rd_kafka_resp_err_t code = rd_kafka_metadata(client_->get(), 0, topic_.get(), &metadata, timeout);
    const Owned<const rd_kafka_metadata_t> owned(metadata);
    return as_error(code);
  });
  rd_kafka_queue_cb_event_enable(
      events_.get(), [](rd_kafka_t* /*client*/, void* target) { static_cast<Bell*>(target)->ring(); }, &bell_);
}

Producer::~Producer() {
  rd_kafka_purge(client_->get(), RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
  take_reports([](Tag /*tag*/, int /*code*/) {});
  if (is_in_transaction_) {
    const Owned<rd_kafka_error_t> ignored(rd_kafka_abort_transaction(client_->get(), kShortestCall.count()));
  }
  rd_kafka_queue_cb_event_enable(events_.get(), nullptr, nullptr);
}

bool Producer::try_send(const Outgoing& message, Tag tag) {
  rd_kafka_headers_t* headers = message.packed_headers.empty() ? nullptr : rd_kafka_headers_new(4);
  message.for_each_header([&](std::string_view name, Outgoing::Nullable value) {
    const std::string_view bytes = value.value_or(std::string_view());
    rd_kafka_header_add(headers, name.data(), std::ssize(name), bytes.data(), std::ssize(bytes));
  });
  const std::string_view key = message.key.value_or(std::string_view());
  const std::string_view value = message.value.value_or(std::string_view());
  const rd_kafka_resp_err_t code =
      rd_kafka_producev(client_->get(), RD_KAFKA_VTYPE_RKT, topic_.get(), RD_KAFKA_VTYPE_MSGFLAGS, RD_KAFKA_MSG_F_COPY,
                        RD_KAFKA_VTYPE_KEY, key.data(), key.size(), RD_KAFKA_VTYPE_VALUE, value.data(), value.size(),
                        RD_KAFKA_VTYPE_TIMESTAMP, message.millis, RD_KAFKA_VTYPE_HEADERS, headers,
                        RD_KAFKA_VTYPE_OPAQUE, std::bit_cast<void*>(tag), RD_KAFKA_VTYPE_END);
  if (code == RD_KAFKA_RESP_ERR_NO_ERROR) {
    if (unreported_++ == 0) next_complaint_ = Clock::now() + kFirstComplaint;
    return true;
  }
  if (headers != nullptr) rd_kafka_headers_destroy(headers);
  if (code != RD_KAFKA_RESP_ERR__QUEUE_FULL) throw explain(code);
  if (unreported_ > 0) return false;
  throw KafkaError(fmt::format("a message of {} bytes does not fit queue.buffering.max.kbytes", value.size()));
}

void Producer::take_reports(FunctionRef<void(Tag, int)> take) {
  while (const Owned<rd_kafka_event_t> event{rd_kafka_queue_poll(events_.get(), 0)}) {
    if (rd_kafka_event_type(event.get()) != RD_KAFKA_EVENT_DR) continue;
    while (const rd_kafka_message_t* report = rd_kafka_event_message_next(event.get())) {
      --unreported_;
      take(std::bit_cast<Tag>(report->_private), report->err);
    }
    next_complaint_ = Clock::now() + kFirstComplaint;
  }
}

void Producer::wait() {
  if (unreported_ == 0) {
    bell_.wait(1h);
    return;
  }
  if (rd_kafka_fatal_error(client_->get(), nullptr, 0) != RD_KAFKA_RESP_ERR_NO_ERROR)
    throw explain(RD_KAFKA_RESP_ERR__FATAL);
  complain_if_long("write", fmt::format("{} messages are not acknowledged", unreported_));
  bell_.wait(1s);
}

Setback Producer::explain(int code) const {
  auto cause = static_cast<rd_kafka_resp_err_t>(code);
  if (const auto fatal = rd_kafka_fatal_error(client_->get(), nullptr, 0); fatal != RD_KAFKA_RESP_ERR_NO_ERROR) {
    cause = fatal;
  } else if (is_in_transaction_) {
    // This cannot succeed now. It fails with the error that has spoilt the transaction, if one has.
    const Owned<rd_kafka_error_t> error(rd_kafka_begin_transaction(client_->get()));
    if (rd_kafka_error_txn_requires_abort(error.get()) != 0) cause = rd_kafka_error_code(error.get());
  }
  return {cause, fmt::format(R"(cannot write to "{}": {})", topic_name_, rd_kafka_err2str(cause))};
}

void Producer::take_over() {
  persist("start transactions, which needs as many brokers as transaction.state.log.replication.factor",
          [&](int timeout) { return rd_kafka_init_transactions(client_->get(), timeout); });
}

void Producer::begin() {
  persist("begin a transaction", [&](int /*timeout*/) { return rd_kafka_begin_transaction(client_->get()); });
  is_in_transaction_ = true;
}

// librdkafka 2.0.2 ignores this call's timeout while it has no coordinator for the group. If it is told three times
// that there is none, it does not ask again until some connection opens or closes, which may take until one has been
// idle for minutes. Nothing can interrupt the call, so it runs on a thread that can be left behind, to destroy the
// client when it does return. By then it is fenced.
rd_kafka_error_t* Producer::add_note(const std::string& group, const std::string& note) {
  std::packaged_task<Owned<rd_kafka_error_t>()> call(
      [client = client_, topic = topic_name_, group, note] { return send_note(*client, topic, group, note); });
  std::future<Owned<rd_kafka_error_t>> result = call.get_future();
  std::thread caller(std::move(call));
  try {
    const SteadyTime deadline = Clock::now() + kNoteTimeout + 2s;
    while (result.wait_for(50ms) != std::future_status::ready) {
      bell_.wait(0ms);
      if (Clock::now() > deadline)
        throw Setback(RD_KAFKA_RESP_ERR__TIMED_OUT, fmt::format(R"(the group "{}" has no coordinator)", group));
    }
  } catch (...) {
    client_->mute();
    caller.detach();
    throw;
  }
  caller.join();
  return result.get().release();
}

void Producer::commit(const std::string& group, const std::string& note) {
  persist(fmt::format(R"(commit to the group "{}")", group), [&](int /*timeout*/) { return add_note(group, note); });
  persist("commit a transaction", [&](int timeout) { return rd_kafka_commit_transaction(client_->get(), timeout); });
  is_in_transaction_ = false;
}

std::optional<std::string> Producer::read_note(const std::string& group, Pending pending) {
  const char* const isolation = pending == Pending::awaited ? "read_committed" : "read_uncommitted";
  const Client reader(connection_.with_property("group.id", group).with_property("isolation.level", isolation),
                      {.defaults = {{"enable.auto.commit", "false"}, {"retry.backoff.ms", "10"}}}, log_);
  Owned<rd_kafka_topic_partition_list_t> place;
  persist(fmt::format(R"(read the group "{}")", group), [&](int timeout) {
    place = place_of_notes(topic_name_);
    const rd_kafka_resp_err_t code = rd_kafka_committed(reader.get(), place.get(), timeout);
    return as_error(code == RD_KAFKA_RESP_ERR_NO_ERROR ? place->elems[0].err : code);
  });
  const rd_kafka_topic_partition_t& offset = place->elems[0];
  if (offset.metadata_size == 0) return std::nullopt;
  return std::string(static_cast<const char*>(offset.metadata), offset.metadata_size);
}

void Producer::persist(std::string_view action, FunctionRef<rd_kafka_error_t*(int)> call) {
  next_complaint_ = Clock::now() + kFirstComplaint;
  for (Duration timeout = kShortestCall;; timeout = std::min(2 * timeout, kLongestCall)) {
    const Owned<rd_kafka_error_t> error(call(static_cast<int>(timeout.count())));
    if (!error) return;
    const rd_kafka_resp_err_t code = rd_kafka_error_code(error.get());
    const bool is_final =
        rd_kafka_error_is_fatal(error.get()) != 0 || rd_kafka_error_txn_requires_abort(error.get()) != 0;
    if (is_final || (rd_kafka_error_is_retriable(error.get()) == 0 && !passes_by_itself(code)))
      throw Setback(code, fmt::format("cannot {}: {}", action, rd_kafka_error_string(error.get())));
    complain_if_long(action, rd_kafka_error_string(error.get()));
    bell_.wait(20ms);
  }
}

void Producer::complain_if_long(std::string_view action, std::string_view cause) {
  if (Clock::now() < next_complaint_) return;
  next_complaint_ = Clock::now() + kComplaintInterval;
  client_->log(LogLevel::warn, fmt::format("still waiting for {} to {}: {}", connection_.servers(), action, cause));
}

}  // namespace millrace::kafka
