#include <millrace/engine/runtime/job_services.hpp>
#include <millrace/engine/runtime/status.hpp>
#include <millrace/engine/sql/data/record.hpp>
#include <millrace/engine/sql/order/sort_stage.hpp>
#include <millrace/engine/sql/order/sorted_run.hpp>
#include <millrace/engine/state/spiller.hpp>

#include <algorithm>
#include <mutex>

namespace millrace::sql::ordering {

namespace {

constexpr size_t kChunkBytes = size_t{256} << 10;
constexpr size_t kRunBytes = size_t{8} << 20;
constexpr size_t kLargestPage = size_t{64} << 10;
/// How many runs of one level are merged into one of the next. Each has a few pages in memory while slices are cut.
constexpr size_t kFewestMerged = 16;
constexpr size_t kMostMerged = 4096;
constexpr size_t kPagesPerRun = 8;
constexpr size_t kRowsForThreads = 4096;

SliceWriter plain_writer(const Columns& columns) {
  return [codec = RecordCodec(columns)](PackedRows rows, Outlet& out) {
    for (const PackedRow row : rows) {
      Cell* const record = add_record(out);
      row.unpack(codec, record, out.arena());
    }
  };
}

class SortStage final : public Stage {
 public:
  SortStage(const StageContext& context, std::shared_ptr<const SortSpec> spec)
      : context_(context),
        spec_(std::move(spec)),
        memory_(context.job().memory),
        page_size_(std::min(memory_.page_size(), kLargestPage)),
        lanes_(context.lanes()) {
    for (PerLane& lane : lanes_)
      lane.write = spec_->make_writer ? spec_->make_writer() : plain_writer(spec_->packing.columns);
  }

  std::unique_ptr<Operator> make_inlet(NodeContext& context, size_t /*input*/) override {
    return std::make_unique<Inlet>(context, *this);
  }

  void run(Step& step) override {
    make_runs(step);
    is_behind_ = is_due(step.watermark());
    if (is_behind_ && !step.is_checkpoint()) emit(step);
    if (is_done()) runs_.clear();
    std::erase_if(runs_, [](const SortedRun& run) { return run.size() == 0; });
    if (context_.experiments().restore_state) {
      SavedState state;
      save(step, state);
      restore(step, state);
    }
    find_next_time();
    is_behind_ = is_due(step.watermark());
  }

  Timestamp hold() const override { return next_time_; }
  Agenda agenda() const override {
    return {.busy = is_behind_, .full = is_behind_, .sated = is_done(), .event_time = next_time_};
  }
  void report_status(StageStatus& status) const override {
    status.entries = 0;
    for (const SortedRun& run : runs_) *status.entries += run.size();
  }
  void abandon() override { is_abandoned_ = true; }

  // How many rows have been cut off the runs, as a varint, then the runs, oldest first.
  void save(Step& /*step*/, SavedState& state) override {
    if (runs_.empty() && cut_ == 0) return;
    state.bytes.varint(cut_);
    for (const SortedRun& run : runs_) run.save(state);
  }

  void restore(Step& step, const SavedState& state) override {
    if (state.bytes.size() == 0) return;
    Decoder in(state.bytes.view());
    cut_ = in.varint();
    std::span<const SegmentPtr> segments = state.segments;
    runs_.clear();
    while (in.remaining() > 0) runs_.push_back(SortedRun::restore(in, segments));
    find_next_time();
    is_behind_ = is_due(step.watermark());
  }

 private:
  /// Packed rows of one task.
  struct Chunk {
    Ticket ticket = 0;
    size_t lane = 0;
    Encoder rows;
  };
  struct alignas(64) PerLane {
    std::vector<Chunk> filled;
    std::vector<Encoder> spare;
    /// With a limit: enough rows have been read whose keys are at most this. It is padded.
    std::optional<Encoder> threshold;
    RowSorter sorter;
    SliceWriter write;

    void set_threshold(std::string_view key) {
      threshold.emplace().byte(0);
      threshold->clear();
      threshold->raw(key);
    }
  };

  class Inlet final : public Operator {
   public:
    Inlet(NodeContext& context, SortStage& stage)
        : Operator(context),
          stage_(stage),
          own_(stage.lanes_[context.lane().index]),
          packer_(stage.spec_->packing, context) {}

   private:
    void process(const Batch& batch) override {
      if (stage_.is_done()) return;
      std::vector<uint32_t>& rows = packer_.begin(batch);
      if (stage_.spec_->end != kNoLimit) drop_losers(rows, stage_.spec_->end);
      if (rows.empty()) return;
      Encoder& out = open_chunk();
      const size_t before = out.size();
      for (const uint32_t row : rows) packer_.pack(row, packer_.key(row), out);
      context().add_backlog(out.size() - before);
    }

    void drop_losers(std::vector<uint32_t>& rows, size_t limit) {
      if (own_.threshold) {
        const std::string_view threshold = own_.threshold->view();
        std::erase_if(rows, [&](uint32_t row) { return compare_keys(packer_.key(row), threshold) >= 0; });
      }
      if (rows.size() < limit) return;
      const auto last = rows.begin() + static_cast<ptrdiff_t>(limit - 1);
      std::nth_element(rows.begin(), last, rows.end(), [&](uint32_t a, uint32_t b) {
        const int order = compare_keys(packer_.key(a), packer_.key(b));
        return order != 0 ? order < 0 : a < b;
      });
      own_.set_threshold(packer_.key(*last));
      rows.resize(limit);
      std::sort(rows.begin(), rows.end());
    }

    Encoder& open_chunk() {
      const Lane& lane = context().lane();
      if (own_.filled.empty() || own_.filled.back().ticket != lane.ticket ||
          own_.filled.back().rows.size() >= kChunkBytes) {
        if (own_.spare.empty()) own_.spare.emplace_back();
        own_.filled.push_back({lane.ticket, lane.index, std::move(own_.spare.back())});
        own_.spare.pop_back();
      }
      return own_.filled.back().rows;
    }

    SortStage& stage_;
    PerLane& own_;
    RowPacker packer_;
  };

  bool is_streaming() const { return !spec_->packing.times.empty(); }
  bool is_done() const { return is_abandoned_ || cut_ >= spec_->end; }
  bool is_due(Timestamp watermark) const { return !runs_.empty() && next_time_ < watermark; }

  size_t rows_held() const {
    size_t rows = 0;
    for (const SortedRun& run : runs_) rows += run.size();
    return rows;
  }

  void find_next_time() {
    next_time_ = runs_.empty() ? Timestamp::max() : Window::global().max_timestamp();
    for (size_t i = 0; is_streaming() && i < runs_.size(); ++i) {
      next_time_ = std::min(next_time_, spec_->packing.times[0].deadline(leading_integer(runs_[i][0].key())));
    }
  }

  PackedRows within_limit(PackedRows rows, uint64_t before) const {
    return rows.first(std::min<uint64_t>(rows.size(), spec_->end - before));
  }

  /// Each run is made of consecutive tickets, so the order of runs settles ties.
  void make_runs(Step& step) {
    std::vector<Chunk> chunks;
    size_t bytes = 0;
    for (PerLane& lane : lanes_) {
      for (Chunk& chunk : lane.filled) bytes += chunks.emplace_back(std::move(chunk)).rows.size();
      lane.filled.clear();
    }
    if (chunks.empty()) return;
    std::stable_sort(chunks.begin(), chunks.end(), [](const Chunk& a, const Chunk& b) { return a.ticket < b.ticket; });
    const size_t rounds = 1 + (bytes / (2 * kRunBytes * lanes_.size()));
    const size_t count = std::min(chunks.size(), bytes < kChunkBytes ? 1 : rounds * lanes_.size());
    std::vector<SortedRun> made(count);
    step.for_each(count, true, [&](NodeContext& context, size_t index) {
      RowSorter& sorter = lanes_[context.lane().index].sorter;
      for (size_t i = index * chunks.size() / count; i < (index + 1) * chunks.size() / count; ++i) {
        for (Decoder in(chunks[i].rows.view()); in.remaining() > 0;) sorter.add(PackedRow::read(in));
      }
      made[index].append(within_limit(sorter.sort(), 0), page_size_);
    });
    for (Chunk& chunk : chunks) {
      chunk.rows.clear();
      lanes_[chunk.lane].spare.push_back(std::move(chunk.rows));
    }
    for (SortedRun& run : made) add_run(std::move(run));
    if (rows_held() / 2 >= spec_->end) keep_only_winners();
    if (memory_.is_short()) spill();
    find_next_time();
  }

  void add_run(SortedRun run) {
    runs_.push_back(std::move(run));
    const size_t count =
        is_streaming() ? kFewestMerged
                       : std::clamp(memory_.working_set() / (kPagesPerRun * page_size_), kFewestMerged, kMostMerged);
    while (runs_.size() >= count && runs_[runs_.size() - count].level <= runs_.back().level) merge_last(count);
  }

  void keep_only_winners() {
    const std::string last = merge_last(runs_.size());
    for (PerLane& lane : lanes_) lane.set_threshold(last);
  }

  /// Gives the last key of the merged run.
  std::string merge_last(size_t count) {
    const std::span<SortedRun> parts = std::span(runs_).last(count);
    SortedRun merged;
    merged.level = parts.back().level + 1;
    std::string last;
    while (merged.size() < spec_->end && !context_.job().is_stopping()) {
      const Slice slice = cut_slice(parts, {});
      if (slice.rows == 0) break;
      const PackedRows rows = within_limit(slice.sort(lanes_[0].sorter), merged.size());
      merged.append(rows, page_size_);
      last = rows.back().key();
      if (memory_.is_short()) merged.write_out(context_.segments());
    }
    if (context_.job().is_stopping()) throw Unwind();
    runs_.resize(runs_.size() - count);
    runs_.push_back(std::move(merged));
    return last;
  }

  void spill() {
    if (rows_held() < kRowsForThreads) return;
    announce_spilling(context_);
    for (SortedRun& run : runs_) run.write_out(context_.segments());
    memory_.trim();
  }

  void emit(Step& step) {
    CutRule rule{.keeps_partitions = spec_->packing.partition.has_value()};
    Encoder below;
    if (step.watermark() <= Window::global().max_timestamp()) {
      write_leading_integer((step.watermark() - spec_->packing.times[0].lag).millis() * 1000, below);
      rule.below = below.view();
    } else {
      for (PerLane& lane : lanes_) lane.spare.clear();
    }
    step.on_lanes(rows_held() >= kRowsForThreads, [&](NodeContext& context) {
      while (emit_slice(step, rule, context) && !step.is_over()) {
      }
    });
  }

  bool emit_slice(Step& step, const CutRule& rule, NodeContext& context) {
    std::unique_lock lock(mutex_);
    if (is_done()) return false;
    const Slice slice = cut_slice(runs_, rule);
    if (slice.rows == 0) return false;
    const uint64_t before = std::exchange(cut_, cut_ + slice.rows);
    if (cut_ <= spec_->first) return true;
    const Ticket ticket = step.take_ticket();
    lock.unlock();
    Step::run_task(context, ticket, context_.own_split(), [&] {
      PerLane& lane = lanes_[context.lane().index];
      const PackedRows rows = within_limit(slice.sort(lane.sorter), before);
      context.output().stamp(next_time_, Window::global(), {});
      lane.write(rows.subspan(spec_->first - std::min(spec_->first, before)), context.output());
    });
    return true;
  }

  const StageContext& context_;
  std::shared_ptr<const SortSpec> spec_;
  MemoryBudget& memory_;
  size_t page_size_;
  std::vector<PerLane> lanes_;
  /// The deadline of the first row that it holds.
  Timestamp next_time_ = Timestamp::max();
  bool is_behind_ = false;
  bool is_abandoned_ = false;
  /// Guards the following while lanes emit.
  std::mutex mutex_;
  std::vector<SortedRun> runs_;
  uint64_t cut_ = 0;
};

}  // namespace

Implementation sort_rows(SortSpec spec) {
  return {.make_stage = [shared = std::make_shared<const SortSpec>(std::move(spec))](const StageContext& context) {
    return std::make_unique<SortStage>(context, shared);
  }};
}

}  // namespace millrace::sql::ordering
