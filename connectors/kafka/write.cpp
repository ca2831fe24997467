#include <millrace/connectors/kafka/sender.hpp>
#include <millrace/connectors/kafka/write.hpp>
#include <millrace/connectors/text/record_inbox.hpp>
#include <millrace/engine/checkpoint/signature_notes.hpp>

namespace millrace {
namespace {

using kafka::Sender;

/// At least once, the job waits for the sender before blocks go to disk.
constexpr size_t kMostBytesAtLeastOnce = Spool::kBytesInMemory / 2;
/// With this many blocks on their way, small ones are no longer worth making.
constexpr size_t kCrowd = 64;

/// Turns one lane's elements into packed messages.
struct Packer {
  /// A row that the topic would refuse is a bad record, and adds nothing.
  void pack(const Batch& batch, size_t row, const KafkaWriteOptions& options, const kafka::TopicRules& rules,
            NodeContext& context, Encoder& out) {
    const size_t begin = out.size();
    try {
      draft.clear();
      fill(batch, row, draft);
      if (options.uses_event_time) draft.set_timestamp(batch.timestamps[row]);
      draft.pack(out);
      Decoder packed(out.view().substr(begin));
      if (const auto objection = rules.objection(kafka::Outgoing::unpack(packed))) throw BadRecord(*objection);
    } catch (...) {
      out.truncate(begin);
      context.recover(batch, row);
    }
  }

  FillMessage fill;
  MessageDraft draft;
};

/// Lanes pack their elements into messages, and the driver cuts those into the spool's blocks. Exactly once, a block
/// is released when a checkpoint that holds it is durable, or without checkpoints when the job ends. At least once, it
/// is released when it is cut. Either way every checkpoint saves the spool. Exactly once, the spool's marker follows in
/// 8 bytes if it is known.
class WriteStage final : public Stage {
 public:
  WriteStage(const StageContext& context, KafkaWriteOptions options, MessageMapping mapping)
      : context_(context),
        options_(std::move(options)),
        mapping_(std::move(mapping)),
        lanes_(context.lanes()),
        inbox_({}, {}, context.lanes()) {}

  std::unique_ptr<Operator> make_inlet(NodeContext& context, size_t /*input*/) override {
    PerLane& lane = lanes_[context.lane().index];
    lane.format.append = [&, this](const Batch& batch, size_t begin, size_t end, Encoder& out) {
      for (size_t row = begin; row < end; ++row) lane.packer.pack(batch, row, options_, rules_, context, out);
    };
    return inbox_.make_inlet(context, lane.format);
  }

  void start() override {
    rules_ = kafka::TopicRules::ask(options_.connection, options_.topic, context_);
    for (PerLane& lane : lanes_) lane.packer.fill = mapping_.make_filler();
    if (!context_.has_resumed()) spool_.remove_through(0);
    sender_.emplace(context_, options_.connection, options_.topic, mode(), rules_, spool_,
                    [this, wake = context_.loop().make_waker([] {})] {
                      if (awaits_progress_.exchange(false)) wake();
                    });
  }

  void run(Step& step) override {
    inbox_.take([&](const RecordInbox::Run& run) { append(run.bytes); });
    // Raised before the spool is looked at, so that no progress goes unseen.
    awaits_progress_ = true;
    const bool is_last = step.watermark() == Timestamp::max();
    if (!options_.is_exactly_once && (is_last || spool_.released().blocks < kCrowd)) cut_block();
    if (mode() == Sender::Mode::exactly_once && spool_.held().bytes >= Spool::kBytesPerCheckpoint)
      context_.on_lane(0).request_checkpoint();

    const Spool::Load load = spool_.released();
    is_full_ = load.blocks >= Spool::kMostUnsent.blocks ||
               load.bytes >= (options_.is_exactly_once ? Spool::kMostUnsent.bytes : kMostBytesAtLeastOnce);
    if (!is_full_ && (options_.is_exactly_once || open_.size() == 0)) awaits_progress_ = false;
  }

  Agenda agenda() const override { return {.full = is_full_}; }

  void save(Step& step, SavedState& state) override {
    cut_block();
    spool_.save(state);
    if (const auto marker = spool_.marker(); marker && options_.is_exactly_once) state.bytes.big_endian64(*marker);
    if (state.segments.empty()) return;
    state.after_durable = [this, end = spool_.end(), is_last = step.is_last_checkpoint()] {
      release(end);
      if (is_last) sender_->await_sent();
    };
  }

  void restore(Step& /*step*/, const SavedState& state) override {
    if (Decoder in = spool_.restore(state); in.remaining() > 0) spool_.remove_through(in.big_endian64());
  }
  /// What is saved is bytes, so formats and the guarantee may change.
  StateSignature signature() const override {
    return {{"settings", "write to the topic " + options_.topic}, {kDataInSegmentsNote, ""}};
  }

  void prepare() override {
    if (context_.is_checkpointed()) return;
    cut_block();
    release(spool_.end());
    sender_->await_sent();
  }

  void commit() override {
    sender_->allow_commit();
    if (!sender_->await_sent()) throw KafkaError("the job was cancelled before Kafka had confirmed its output");
  }

  void abort() noexcept override { sender_.reset(); }

 private:
  struct alignas(64) PerLane {
    RecordFormat format;
    Packer packer;
  };

  Sender::Mode mode() const {
    if (!options_.is_exactly_once) return Sender::Mode::at_least_once;
    return context_.is_checkpointed() ? Sender::Mode::exactly_once : Sender::Mode::all_or_nothing;
  }

  /// The bytes may begin and end inside a message.
  void append(std::string_view bytes) {
    while (!bytes.empty()) {
      const std::string_view piece = bytes.substr(0, Spool::kBlockSize / 16);
      bytes.remove_prefix(piece.size());
      open_.raw(piece);
      while (const size_t size = kafka::Outgoing::size_of_first(open_.view().substr(whole_bytes_))) {
        whole_bytes_ += size;
        if (whole_bytes_ >= Spool::kBlockSize) cut_block();
      }
    }
  }

  /// Makes a block of the whole messages that are in none.
  void cut_block() {
    if (whole_bytes_ == 0) return;
    Encoder block = std::exchange(open_, {});
    open_.raw(block.view().substr(whole_bytes_));
    block.truncate(std::exchange(whole_bytes_, 0));
    spool_.add(std::move(block), context_.segments());
    if (!options_.is_exactly_once) release(spool_.end());
  }

  void release(uint64_t end) {
    spool_.release(end);
    sender_->notice_release();
  }

  const StageContext context_;
  const KafkaWriteOptions options_;
  const MessageMapping mapping_;
  kafka::TopicRules rules_;
  std::vector<PerLane> lanes_;
  RecordInbox inbox_;
  Encoder open_;
  size_t whole_bytes_ = 0;
  Spool spool_;
  bool is_full_ = false;
  std::atomic<bool> awaits_progress_ = false;
  std::optional<Sender> sender_;
};

/// On a distributed runner: a bundle ends when Kafka has all of its messages. One that fails is the runner's to repeat.
class WriteBundles final : public Operator {
 public:
  WriteBundles(NodeContext& context, KafkaWriteOptions options, MessageMapping mapping)
      : Operator(context), options_(std::move(options)), mapping_(std::move(mapping)) {}

  bool has_open_bundle() const override { return producer_ && producer_->unreported() > 0; }
  void end_bundle() override {
    for (take_reports(); producer_->unreported() > 0; take_reports()) wait();
  }
  void teardown() override { producer_.reset(); }

 private:
  void process(const Batch& batch) override {
    if (!producer_) connect();
    packed_.clear();
    for (size_t row = 0; row < batch.size; ++row) packer_.pack(batch, row, options_, rules_, context(), packed_);
    for (Decoder in(packed_.view()); in.remaining() > 0;) {
      for (const kafka::Outgoing message = kafka::Outgoing::unpack(in); !producer_->try_send(message, 0);
           take_reports())
        wait();
    }
    take_reports();
  }

  void wait() {
    // It throws once the job is stopping.
    context().admit({});
    producer_->wait();
  }

  void connect() {
    const kafka::ClientLog log(*context().user().logger, std::string(context().user().transform));
    rules_ = kafka::TopicRules::ask(options_.connection, options_.topic, log);
    packer_.fill = mapping_.make_filler();
    kafka::Properties defaults = rules_.producer_limits();
    defaults.insert(defaults.end(), {{"linger.ms", "1"}, {"message.timeout.ms", "120000"}});
    producer_.emplace(options_.connection, options_.topic, std::move(defaults), log, bell_);
  }

  void take_reports() {
    producer_->take_reports([&](kafka::Producer::Tag /*tag*/, int code) {
      if (code != 0) throw producer_->explain(code);
    });
  }

  const KafkaWriteOptions options_;
  const MessageMapping mapping_;
  kafka::TopicRules rules_;
  Packer packer_;
  Encoder packed_;
  kafka::Bell bell_;
  std::optional<kafka::Producer> producer_;
};

/// A runner does not say when its checkpoint is durable in a way that outlives a worker, so no transaction could wait
/// for that.
void settle_for_at_least_once(const KafkaWriteOptions& options, GraphBuilder& builder) {
  if (options.is_exactly_once &&
      (options.is_guarantee_chosen || options.connection.properties().contains("transactional.id"))) {
    builder.refuse(
        "a distributed runner writes to Kafka at least once, without transactions; accept that, or use the embedded "
        "engine, which writes exactly once");
  }
  // Workers are given the answer, so only the program that submits the job says it.
  const std::string& name = builder.current().name;
  builder.learn("the guarantee of " + name, [&] {
    log::write(options.is_exactly_once ? LogLevel::warn : LogLevel::info,
               R"({} writes to "{}" at least once on this runner: a bundle that is repeated sends its messages again)",
               fmt::make_format_args(name, options.topic));
    return std::string("at least once");
  });
}

}  // namespace

void write_messages(const AnyCollection& input, const KafkaWriteOptions& options, MessageMapping mapping) {
  GraphBuilder& builder = input.builder();
  if (options.topic.empty()) builder.refuse("the topic's name is empty");
  if (!options.is_exactly_once && options.connection.properties().contains("transactional.id"))
    builder.refuse("an at-least-once write has no transactions, so it takes no transactional.id");
  std::string payload = fmt::format("sink kafka topic={} exactly_once={} event_time={} {}", options.topic,
                                    options.is_exactly_once, options.uses_event_time, mapping.description);
  Implementation implementation{.windows = WindowUse::ignores, .is_durable_sink = true};
  if (builder.is_distributed) {
    settle_for_at_least_once(options, builder);
    implementation.make_operator = [options, mapping = std::move(mapping)](NodeContext& context) {
      return std::make_unique<WriteBundles>(context, options, mapping);
    };
  } else {
    implementation.make_stage = [options, mapping = std::move(mapping)](const StageContext& context) {
      return std::make_unique<WriteStage>(context, options, mapping);
    };
  }
  builder.define({.payload = std::move(payload), .inputs = {input.id()}, .implementation = std::move(implementation)});
}

void detail::write_parts(const AnyCollection& input, const KafkaWriteOptions& options, const AnyMessageFormat& key,
                         const AnyMessageFormat& value, FillParts fill) {
  const auto make_filler = [=, topic = options.topic]() -> FillMessage {
    return [fill, encode_key = key.make_encoder ? key.make_encoder({topic, true}) : EncodeMessage(),
            encode_value = value.make_encoder({topic, false})](const Batch& batch, size_t row, MessageDraft& message) {
      fill(batch, row, encode_key, encode_value, message);
    };
  };
  write_messages(input, options, {fmt::format("key={} value={}", key.description, value.description), make_filler});
}

}  // namespace millrace
