#include <millrace/connectors/database/postgres/sender.hpp>
#include <millrace/connectors/database/postgres/sinks.hpp>
#include <millrace/connectors/database/retries.hpp>
#include <millrace/connectors/text/record_inbox.hpp>

#include <fmt/format.h>

namespace millrace::database::pq {
namespace {

/// Lanes make lines of their elements, and the driver cuts those into the spool's blocks. A block is released when a
/// checkpoint that holds it is durable, or without checkpoints at once. It saves the spool, the lines' shape, and
/// the spool's marker in 8 bytes.
class SinkStage final : public Stage {
 public:
  SinkStage(const StageContext& context, SinkPlanPtr plan)
      : context_(context), plan_(std::move(plan)), formats_(context.lanes()), inbox_({}, {}, context.lanes()) {}

  std::unique_ptr<Operator> make_inlet(NodeContext& context, size_t /*input*/) override {
    RecordFormat& format = formats_[context.lane().index];
    format.append = [&context, this](const Batch& batch, size_t begin, size_t end, Encoder& out) {
      for (size_t row = begin; row < end; ++row) plan_->text.write(batch, row, context, out);
    };
    return inbox_.make_inlet(context, format);
  }

  void start() override {
    sender_.emplace(context_, plan_->target, plan_->marker_table, spool_);
    if (!sender_->await_start()) throw Unwind();
    if (spool_.released().blocks > 0 && saved_shape_ != plan_->target.shape()) {
      throw Error(fmt::format(
          "the checkpoint holds {} that are not committed yet; run the job as it was until they are", saved_shape_));
    }
    sender_->allow_sending();
  }

  void run(Step& /*step*/) override {
    inbox_.take([&](const RecordInbox::Run& run) { append(run.bytes); });
    if (spool_.held().bytes >= Spool::kBytesPerCheckpoint) context_.on_lane(0).request_checkpoint();
    is_full_ = sender_->unsent_bytes() >= Spool::kMostUnsent.bytes ||
               (context_.is_checkpointed() && spool_.released().blocks >= Spool::kMostUnsent.blocks);
  }

  Agenda agenda() const override { return {.full = is_full_}; }

  void save(Step& step, SavedState& state) override {
    cut_block();
    spool_.save(state);
    state.bytes.sized(plan_->target.shape());
    state.bytes.big_endian64(spool_.marker().value_or(0));
    if (state.segments.empty()) return;
    state.after_durable = [this, end = spool_.end(), is_last = step.is_last_checkpoint()] {
      release(end);
      if (is_last) sender_->finish();
    };
  }

  void restore(Step& /*step*/, const SavedState& state) override {
    Decoder in = spool_.restore(state);
    saved_shape_ = in.sized();
    spool_.remove_through(in.big_endian64());
  }
  StateSignature signature() const override { return {{"settings", "write to the table " + plan_->target.table}}; }

  void prepare() override {
    if (context_.is_checkpointed()) return;
    cut_block();
    if (!sender_->finish()) throw Unwind();
  }
  void commit() override {
    if (!sender_->commit()) throw Error("the job was cancelled before PostgreSQL had confirmed its output");
  }
  void abort() noexcept override { sender_.reset(); }

 private:
  /// The bytes may begin and end inside a line.
  void append(std::string_view bytes) {
    while (!bytes.empty()) {
      const size_t room = Spool::kBlockSize - std::min(Spool::kBlockSize, open_.size());
      const size_t line_end = bytes.find('\n', room);
      const std::string_view piece = line_end == std::string_view::npos ? bytes : bytes.substr(0, line_end + 1);
      bytes.remove_prefix(piece.size());
      open_.raw(piece);
      if (line_end != std::string_view::npos) cut_block();
    }
  }

  void cut_block() {
    if (open_.size() == 0) return;
    spool_.add(std::exchange(open_, {}), context_.segments());
    if (!context_.is_checkpointed()) release(spool_.end());
  }

  void release(uint64_t end) {
    spool_.release(end);
    sender_->notice_release();
  }

  const StageContext context_;
  const SinkPlanPtr plan_;
  std::vector<RecordFormat> formats_;
  RecordInbox inbox_;
  Encoder open_;
  Spool spool_;
  std::string saved_shape_;
  bool is_full_ = false;
  std::optional<Sender> sender_;
};

class BundleWriter final : public Operator {
 public:
  BundleWriter(NodeContext& context, SinkPlanPtr plan) : Operator(context), plan_(std::move(plan)) {}

  bool has_open_bundle() const override { return lines_.size() > 0; }
  void end_bundle() override {
    if (lines_.size() == 0) return;
    const Encoder lines = std::exchange(lines_, {});
    with_retries(plan_->target.connection, [&] {
      // It is kept only if all goes well.
      std::unique_ptr<Loader> loader = std::move(loader_);
      if (!loader) {
        loader = std::make_unique<Loader>(plan_->target, std::stop_token());
        loader->check();
      }
      commit(lines.view(), *loader);
      loader_ = std::move(loader);
    });
  }

 private:
  void process(const Batch& batch) override {
    for (size_t row = 0; row < batch.size; ++row) plan_->text.write(batch, row, context(), lines_);
    if (lines_.size() >= Loader::kBatchSize) end_bundle();
  }

  void commit(std::string_view lines, Loader& loader) {
    loader.begin();
    loader.check_constraints();
    loader.load({&lines, 1}, [&](const Loader::Refusal& refusal) {
      if (!refusal.blames_row) throw Error(refusal.reason);
      context().reject_record({}, show_line(refusal.line, plan_->target), refusal.reason);
    });
    loader.server().execute("COMMIT");
  }

  SinkPlanPtr plan_;
  Encoder lines_;
  std::unique_ptr<Loader> loader_;
};

}  // namespace

Implementation transactional_sink(const SinkPlanPtr& plan) {
  return {.make_stage = [plan](const StageContext& context) { return std::make_unique<SinkStage>(context, plan); },
          .windows = WindowUse::ignores,
          .is_durable_sink = true};
}

Implementation bundle_sink(const SinkPlanPtr& plan) {
  return {.make_operator = [plan](NodeContext& context) { return std::make_unique<BundleWriter>(context, plan); },
          .windows = WindowUse::ignores};
}

}  // namespace millrace::database::pq
