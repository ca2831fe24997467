#include <millrace/connectors/database/fetcher.hpp>
#include <millrace/connectors/database/retries.hpp>
#include <millrace/connectors/database/source.hpp>
#include <millrace/connectors/formats/records.hpp>
#include <millrace/engine/runtime/status.hpp>

#include <algorithm>

namespace millrace::database {
namespace {

/// Turns chunks into elements on one lane.
class Emitter final : private RecordOrigin {
 public:
  explicit Emitter(const ReadPlan& plan) : plan_(plan), decoder_(make_decoder(plan)) {}

  void emit(const Chunk& chunk, const Turn& turn) {
    if (chunk.ends.empty()) return;
    chunk_ = &chunk;
    rows_.clear();
    size_t start = 0;
    for (const size_t end : chunk.ends) {
      rows_.emplace_back(chunk.bytes.view().data() + start, end - start);
      start = end;
    }
    Batch batch = turn.batch_of(rows_.data(), rows_.size());
    batch.origin = this;
    CellStorage storage(turn.output().arena());
    storage.borrow_from(chunk.bytes.view());
    detail::decode_records(batch, turn.context(), [&](std::string_view row, void* slot) {
      decoder_->decode(row, slot);
      return true;
    });
  }

 private:
  std::string place(size_t row) const override {
    return fmt::format("{}, row {} of split {}", plan_.options.relation.description(),
                       chunk_->position.rows - rows_.size() + row + 1, chunk_->range + 1);
  }
  std::string_view record(size_t row) const override { return rows_[row]; }

  const ReadPlan& plan_;
  std::unique_ptr<RowDecoder> decoder_;
  const Chunk* chunk_ = nullptr;
  std::vector<std::string_view> rows_;
};

class RangesSplit final : public Split {
 public:
  RangesSplit(std::shared_ptr<const ReadPlan> plan, Progress progress)
      : plan_(std::move(plan)), start_(std::move(progress)) {}

  ReadResult read(Turn& turn) override {
    if (!fetcher_) start_fetching(turn);
    std::unique_ptr<Chunk> chunk = fetcher_->take();
    if (!chunk) {
      if (fetcher_->is_finished()) return ReadResult::done;
      // For rows that come too slowly to wake it.
      turn.wait_for(std::chrono::milliseconds(50));
      return ReadResult::waiting;
    }
    turn.pass();
    emitters_.lend([&] { return std::make_unique<Emitter>(*plan_); },
                   [&](Emitter& emitter) { emitter.emit(*chunk, turn); });
    fetcher_->recycle(std::move(chunk));
    return ReadResult::more;
  }

  /// Only a checkpointed read asks for rows in an order that can be had again.
  bool save(Encoder& out) const override {
    if (fetcher_ && !is_checkpointed_) return false;
    (fetcher_ ? fetcher_->progress() : start_).encode(out);
    return true;
  }

  void report_status(std::vector<InputStatus>& inputs) const override {
    inputs.push_back({.name = plan_->options.relation.description()});
  }

  std::vector<std::unique_ptr<Split>> divide(size_t /*workers*/) override {
    std::vector<std::unique_ptr<Split>> parts;
    if (start_.ranges.size() < 2) return parts;
    parts.reserve(start_.ranges.size());
    for (const Range& range : start_.ranges)
      parts.push_back(std::make_unique<RangesSplit>(plan_, Progress{true, start_.snapshot, {range}}));
    return parts;
  }

 private:
  void start_fetching(const Turn& turn) {
    // The server does most of the work, so more sessions than lanes pay.
    const size_t usual = std::clamp<size_t>(turn.lanes(), 4, 8);
    is_checkpointed_ = turn.is_checkpointed();
    fetcher_.emplace(*plan_, start_,
                     Fetcher::Settings{plan_->options.connections != 0 ? plan_->options.connections : usual,
                                       is_checkpointed_, turn.waker()});
  }

  std::shared_ptr<const ReadPlan> plan_;
  Progress start_;
  bool is_checkpointed_ = false;
  detail::ReaderPool<Emitter> emitters_;
  std::optional<Fetcher> fetcher_;
};

class DatabaseSource final : public Source {
 public:
  DatabaseSource(ReadPlan plan, GraphBuilder& builder) : plan_(std::make_shared<const ReadPlan>(std::move(plan))) {
    if (!builder.is_distributed) return;
    Decoder in(builder.learn("ranges of " + builder.current().name,
                             [&] { return with_retries(plan_->connection, [&] { return divide(); }); }));
    start_ = Progress::decode(in);
  }

  std::vector<std::unique_ptr<Split>> make_splits(const Batch& /*input*/, size_t /*row*/) const override {
    std::vector<std::unique_ptr<Split>> splits;
    splits.push_back(std::make_unique<RangesSplit>(plan_, start_));
    return splits;
  }

  std::unique_ptr<Split> restore(Decoder& in) const override {
    return std::make_unique<RangesSplit>(plan_, Progress::decode(in));
  }

 private:
  std::string divide() {
    std::unique_ptr<Session> session = open_session(*plan_, {});
    Progress progress{.snapshot = session->enter({}).snapshot};
    const Division division = session->divide();
    if (!division.note.empty()) log::info("{}", division.note);
    progress.divide(division);
    if (progress.ranges.size() > 1) snapshot_holder_ = std::move(session);
    Encoder out;
    progress.encode(out);
    return std::string(out.view());
  }

  std::shared_ptr<const ReadPlan> plan_;
  Progress start_;
  std::unique_ptr<Session> snapshot_holder_;
};

}  // namespace

std::shared_ptr<const Source> make_source(ReadPlan plan, GraphBuilder& builder) {
  return std::make_shared<DatabaseSource>(std::move(plan), builder);
}

}  // namespace millrace::database
