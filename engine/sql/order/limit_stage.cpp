#include <millrace/engine/runtime/job_services.hpp>
#include <millrace/engine/sql/order/sort_stage.hpp>

#include <algorithm>

namespace millrace::sql::ordering {

namespace {

class LimitStage final : public Stage {
 public:
  LimitStage(const StageContext& context, uint64_t first, uint64_t end)
      : context_(context), first_(first), end_(end), lanes_(context.lanes()) {}

  std::unique_ptr<Operator> make_inlet(NodeContext& context, size_t /*input*/) override {
    return std::make_unique<Inlet>(context, *this);
  }

  void run(Step& step) override {
    std::vector<Chunk> chunks;
    for (PerLane& lane : lanes_) {
      std::move(lane.chunks.begin(), lane.chunks.end(), std::back_inserter(chunks));
      lane = {};
    }
    std::stable_sort(chunks.begin(), chunks.end(), [](const Chunk& a, const Chunk& b) { return a.ticket < b.ticket; });
    std::vector<std::pair<SplitId, Batch>> batches;
    for (const Chunk& chunk : chunks) {
      const uint64_t before = std::exchange(seen_, std::min(end_, seen_ + chunk.records.size()));
      const uint64_t from = std::max(before, first_);
      if (from < seen_) batches.emplace_back(chunk.split, chunk.records.batch(from - before, seen_ - from));
    }
    step.for_each(batches.size(), batches.size() > lanes_.size(), [&](NodeContext& context, size_t i) {
      context.lane().split = batches[i].first;
      context.output().send(batches[i].second);
    });
  }

  Agenda agenda() const override { return {.sated = seen_ >= end_}; }
  bool list_splits(std::vector<SplitStatus>& splits) const override {
    context_.list_upstream_splits(splits);
    return true;
  }

  // How many rows it has seen, as a varint.
  void save(Step& /*step*/, SavedState& state) override {
    if (seen_ > 0) state.bytes.varint(seen_);
  }
  void restore(Step& /*step*/, const SavedState& state) override {
    if (state.bytes.size() > 0) seen_ = Decoder(state.bytes.view()).varint();
  }

 private:
  struct Chunk {
    Ticket ticket;
    SplitId split;
    ElementBuffer records;
  };
  struct alignas(64) PerLane {
    std::vector<Chunk> chunks;
    uint64_t rows = 0;
  };

  class Inlet final : public Operator {
   public:
    Inlet(NodeContext& context, LimitStage& stage) : Operator(context), stage_(stage) {}

   private:
    void process(const Batch& batch) override {
      const Lane& lane = context().lane();
      PerLane& own = stage_.lanes_[lane.index];
      const uint64_t wanted = stage_.end_ - stage_.seen_ - own.rows;
      if (wanted == 0) return;
      own.chunks.push_back({lane.ticket, lane.split, ElementBuffer(stage_.context_.input_type())});
      ElementBuffer& records = own.chunks.back().records;
      records.append(batch, Selection::all(std::min<uint64_t>(batch.size, wanted)));
      own.rows += records.size();
      // With enough rows in hand, the turn of what feeds it may as well end.
      const size_t whole_backlog = stage_.context_.job().memory.backlog_per_lane() * stage_.lanes_.size();
      context().add_backlog(records.size() == wanted ? whole_backlog : sizeof(Chunk) + records.bytes());
    }

    LimitStage& stage_;
  };

  const StageContext& context_;
  uint64_t first_;
  uint64_t end_;
  uint64_t seen_ = 0;
  std::vector<PerLane> lanes_;
};

}  // namespace

Implementation limit_rows(uint64_t first, uint64_t end) {
  return {.make_stage = [=](const StageContext& context) { return std::make_unique<LimitStage>(context, first, end); }};
}

}  // namespace millrace::sql::ordering
