#include <millrace/engine/runtime/job_services.hpp>
#include <millrace/engine/runtime/status.hpp>
#include <millrace/engine/sql/data/record.hpp>
#include <millrace/engine/sql/join/hash_stage.hpp>
#include <millrace/engine/sql/join/matcher.hpp>
#include <millrace/engine/sql/join/waiting_rows.hpp>

#include <algorithm>
#include <mutex>

namespace millrace::sql {

namespace {

/// The rows are in several stores, so that lanes fill and index them together. Fewer are faster to probe.
constexpr size_t kMostShares = 64;
constexpr size_t kLongestChain = 8;
constexpr size_t kPagesAtOnce = 16;
/// Fewer bytes of rows than this are not worth waking other threads for, and fit under any memory limit.
constexpr size_t kSmall = size_t{64} << 10;

/// Hands each batch and the end of each task to its stage.
class Inlet final : public Operator {
 public:
  using Take = std::function<void(NodeContext&, const Batch&)>;
  Inlet(NodeContext& context, Take take, WaitingRows& waiting)
      : Operator(context), take_(std::move(take)), waiting_(waiting) {}

  void end_task() override { waiting_.end_task(context()); }

 private:
  void process(const Batch& batch) override { take_(context(), batch); }

  Take take_;
  WaitingRows& waiting_;
};

class HashJoinStage final : public Stage {
 public:
  HashJoinStage(const StageContext& context, JoinSpecPtr spec, Side built)
      : context_(context), spec_(std::move(spec)), built_(built), waiting_(context), lanes_(context.lanes()) {
    make_stores(std::min(std::bit_ceil(2 * context.lanes()), kMostShares));
  }

  std::unique_ptr<Operator> make_inlet(NodeContext& context, size_t input) override {
    const auto take = [this, input](NodeContext& lane, const Batch& batch) {
      input == 0 ? take_main(lane, batch) : take_built(lane, batch);
    };
    return std::make_unique<Inlet>(context, take, waiting_);
  }

  void run(Step& step) override {
    has_run_ = true;
    waiting_.collect();
    note_matches();
    if (phase_ == Phase::loading) load(step);
    if (phase_ == Phase::joining && !waiting_.empty() && !step.is_checkpoint()) {
      waiting_.release(step, [&](NodeContext& context, const Batch& batch) { join(context, batch); });
      note_matches();
    }
    if (phase_ == Phase::joining && waiting_.empty() && step.watermark() == Timestamp::max()) phase_ = Phase::ending;
    if (phase_ == Phase::ending) end(step);
  }

  Timestamp hold() const override {
    const bool is_done = phase_ == Phase::ending && (!context_.output_is_bounded() || bytes() == 0);
    return is_done ? Timestamp::max() : std::min(waiting_.hold(), kEndOfInput);
  }

  Agenda agenda() const override {
    if (phase_ == Phase::loading) return {.busy = has_overflowed_ && bytes() > 0, .full = true};
    if (phase_ == Phase::ending) return {.busy = hold() < Timestamp::max()};
    return {.busy = !waiting_.empty(), .full = !waiting_.empty()};
  }

  void report_status(StageStatus& status) const override {
    status.entries = 0;
    for (const RowStore& store : stores_) *status.entries += store.rows();
    if (phase_ == Phase::loading) status.hold_reason = "waits for all of the other side of its join";
  }

  bool list_splits(std::vector<SplitStatus>& splits) const override {
    context_.list_upstream_splits(splits);
    waiting_.list_splits(splits);
    return true;
  }

  /// A byte that is 1 after an overflow, one that is 1 after loading, and one for the number of stores; for each store
  /// the number of segments in its chain of entries, as a varint; and the waiting rows.
  void save(Step& /*step*/, SavedState& state) override {
    if (context_.output_is_bounded() && hold() == Timestamp::max()) return;
    state.bytes.byte(has_overflowed_ ? 1 : 0);
    state.bytes.byte(phase_ != Phase::loading ? 1 : 0);
    state.bytes.byte(static_cast<uint8_t>(stores_.size()));
    for (size_t share = 0; share < stores_.size(); ++share) {
      std::vector<SegmentPtr>& chain = chains_[share];
      if (stores_[share].has_changed()) {
        if (chain.size() == kLongestChain || stores_[share].empty()) chain.clear();
        EntryWriter out(chain.empty());
        stores_[share].save(out);
        chain.push_back(out.finish());
      }
      state.bytes.varint(chain.size());
      state.segments.insert(state.segments.end(), chain.begin(), chain.end());
    }
    waiting_.save(state);
  }

  void restore(Step& step, const SavedState& state) override {
    if (state.bytes.size() == 0) return;
    Decoder in(state.bytes.view());
    SegmentCursor segments(state.segments);
    has_overflowed_ = in.byte() != 0;
    const bool is_loaded = in.byte() != 0;
    make_stores(std::clamp<size_t>(in.byte(), 1, kMostShares));
    for (size_t share = 0; share < stores_.size(); ++share) {
      const std::span<const SegmentPtr> chain = segments.take(in.varint());
      if (chain.empty()) continue;
      chains_[share].assign(chain.begin(), chain.end());
      const EntryReader entries(chain);
      entries.for_each([&](std::string_view /*scope*/, const Key& key, uint32_t /*hash*/, Decoder& value) {
        stores_[share].load(key, value, entries);
      });
    }
    waiting_.restore(in, segments);
    if (is_loaded) finish_loading(step);
  }

  StateSignature signature() const override { return context_.input_signature(); }

 private:
  enum class Phase : uint8_t { loading, joining, ending };

  struct LaneTools {
    LaneTools(const JoinSpec& spec, Side main, NodeContext& context)
        : matcher(spec, context), tagger(spec, main, TaggedRow::kIsLast) {
      if (spec.has_inequalities()) extents.emplace(spec, main, spec.sides[main].width);
    }

    Matcher matcher;
    RowTagger tagger;
    KeyColumn keys;
    std::array<std::vector<uint32_t>, kMostShares> shares;
    std::vector<StoredRow*> candidates;
    std::vector<Probe> probes;
    std::optional<Extents> extents;
    std::vector<RangeIndex::Found> narrowed;
    std::vector<const StoredRow*> removed;
  };

  LaneTools& tools(NodeContext& context) {
    std::unique_ptr<LaneTools>& mine = lanes_[context.lane().index];
    if (!mine) mine = std::make_unique<LaneTools>(*spec_, other(built_), context);
    return *mine;
  }

  void make_stores(size_t count) {
    const SideSpec& side = spec_->sides[built_];
    stores_.clear();
    while (stores_.size() < count) stores_.emplace_back(side.is_distinct && side.key.size() == 0);
  }

  size_t bytes() const {
    size_t total = 0;
    for (const RowStore& store : stores_) total += store.bytes();
    return total;
  }

  void take_built(NodeContext& context, const Batch& batch) {
    if (has_overflowed_) return context.output(1).send(batch);
    LaneTools& lane = tools(context);
    lane.keys.clear();
    read_tagged_keys(batch, lane.keys);
    for (uint32_t row = 0; row < batch.size; ++row) {
      lane.shares[RowStore::share_of(lane.keys.span().hashes[row], stores_.size())].push_back(row);
    }
    size_t added = 0;
    for (size_t i = 0; i < stores_.size(); ++i) {
      const size_t share = (i + (context.lane().index * stores_.size() / lanes_.size())) % stores_.size();
      if (lane.shares[share].empty()) continue;
      const std::lock_guard lock(mutexes_[share]);
      RowStore& store = stores_[share];
      const size_t before = store.bytes();
      for (const uint32_t row : lane.shares[share]) add(store, TaggedRow(batch.values<std::string>()[row]), lane);
      added += store.bytes() - before;
      lane.shares[share].clear();
    }
    context.add_backlog(added);
    if (!lane.probes.empty()) lane.matcher.match(built_, lane.probes, batch);
    lane.probes.clear();
  }

  static void add(RowStore& store, const TaggedRow& row, LaneTools& lane) {
    if (row.has(TaggedRow::kIsAlone)) {
      lane.probes.push_back({.encoded = RowBody(row.body()).cells, .is_final = true});
    } else if (store.find(row.body()) == nullptr) {
      store.append(row.body(), kEndOfInput);
    }
  }

  void take_main(NodeContext& context, const Batch& batch) {
    if (phase_ == Phase::joining && waiting_.empty()) return join(context, batch);
    waiting_.add(batch, context);
    // What feeds it is paused only after its first turn, so that should come soon.
    if (!has_run_) context.add_backlog(context_.job().memory.backlog_per_lane());
  }

  void join(NodeContext& context, const Batch& batch) {
    LaneTools& lane = tools(context);
    if (has_overflowed_) return lane.tagger.tag(batch, context, context.output(1));
    const Side main = other(built_);
    const SideSpec& side = spec_->sides[main];
    const Records records(batch, side.width);
    lane.keys.clear();
    side.key.add_keys(records.cells, batch.size, lane.keys);
    lane.candidates.resize(batch.size);
    RowStore::look_up(stores_, lane.keys.span(), Selection::all(batch.size), lane.candidates.data());
    const bool is_preserved = preserves(spec_->kind, main);
    for (uint32_t row = 0; row < batch.size; ++row) {
      StoredRow* const found = lane.candidates[row];
      if (found == nullptr && !is_preserved) continue;
      const Cell* const record = records[row];
      lane.probes.push_back({.cells = record,
                             .candidates = can_match(side, record) ? found : nullptr,
                             .store = &stores_[RowStore::share_of(lane.keys.span().hashes[row], stores_.size())],
                             .source = row,
                             .weight = side.is_updating ? static_cast<int32_t>(record[side.width - 1].integer()) : 1,
                             .is_final = true});
    }
    if (lane.extents) narrow(lane, lane.extents->of(records.cells, batch.size));
    lane.matcher.match(main, lane.probes, batch);
    lane.matcher.flush_changes();
    lane.probes.clear();
  }

  void narrow(LaneTools& lane, std::span<const std::optional<Extent>> extents) const {
    lane.narrowed.resize(extents.size());
    for (Probe& probe : lane.probes) {
      const auto found = ranges_[probe.store - stores_.data()].find(probe.candidates, extents[probe.source]);
      if (!found) continue;
      probe.narrowed = &(lane.narrowed[probe.source] = *found);
      if (!found->entries.empty()) __builtin_prefetch(found->entries.front().row);
    }
  }

  void note_matches() {
    for (const std::unique_ptr<LaneTools>& lane : lanes_) {
      if (!lane) continue;
      for (const Matcher::Change& change : lane->matcher.changed_rows()) change.store->touch(*change.row);
      lane->matcher.changed_rows().clear();
    }
  }

  void load(Step& step) {
    if (!has_overflowed_) check_size();
    if (has_overflowed_) remove_rows(step, [&](NodeContext& context) { pass_on(context); });
    if (step.side_watermark(0) == Timestamp::max() && (!has_overflowed_ || bytes() == 0)) finish_loading(step);
  }

  void finish_loading(Step& step) {
    ranges_.resize(stores_.size());
    step.for_each(stores_.size(), bytes() > kSmall, [&](NodeContext& /*context*/, size_t share) {
      stores_[share].link_whole();
      if (spec_->has_inequalities()) ranges_[share] = RangeIndex(stores_[share], *spec_, built_);
    });
    phase_ = Phase::joining;
  }

  /// The index will take up to as much again as the rows.
  void check_size() {
    MemoryBudget& memory = context_.job().memory;
    if (bytes() <= kSmall) return;
    if (context_.on_lane(0).outputs().size() > 1) {
      has_overflowed_ = bytes() > memory.working_set() || (bytes() > memory.working_set() / 4 && memory.is_short());
    } else if (bytes() > memory.limit().bytes / 2) {
      throw Error("the " + std::string(built_ == kLeft ? "left" : "right") +
                  " side of this join must be held in memory, and needs more than half of the --memoryLimit of " +
                  to_string(memory.limit()) + "; raise that, or select fewer of its rows or columns");
    }
  }

  void pass_on(NodeContext& context) {
    Outlet& out = context.output(1);
    out.stamp(kEndOfInput, Window::global(), {});
    Encoder tagged;
    for (const StoredRow* row : tools(context).removed) {
      tagged.clear();
      TaggedRow::write_head(built_ == kRight ? TaggedRow::kIsRight : 0, kEndOfInput, tagged);
      tagged.raw(row->body());
      std::string_view& slot = out.add<std::string>();
      slot = out.keep(tagged.view());
    }
    out.flush();
  }

  void end(Step& step) {
    // After a drain, a later run goes on with the same rows.
    if (!context_.output_is_bounded()) return;
    ranges_.clear();
    if (preserves(spec_->kind, built_)) {
      remove_rows(step,
                  [&](NodeContext& context) { tools(context).matcher.give_unmatched(built_, tools(context).removed); });
    } else {
      for (RowStore& store : stores_) store = RowStore();
    }
    if (bytes() == 0) chains_ = {};
  }

  /// Until the step is over. `take` finds each lot in its lane's tools.
  void remove_rows(Step& step, FunctionRef<void(NodeContext&)> take) {
    if (step.is_checkpoint() || bytes() == 0) return;
    std::atomic<bool> has_begun = false;
    step.for_each(stores_.size(), bytes() > kSmall, [&](NodeContext& context, size_t share) {
      RowStore& store = stores_[share];
      std::vector<const StoredRow*>& removed = tools(context).removed;
      while (!store.empty() && (!has_begun.exchange(true) || !step.is_over())) {
        removed.clear();
        for (size_t i = 0; i < kPagesAtOnce && !store.empty(); ++i) store.expire_some(Timestamp::max(), &removed);
        take(context);
        store.tidy();
      }
    });
  }

  const StageContext& context_;
  JoinSpecPtr spec_;
  Side built_;
  Phase phase_ = Phase::loading;
  bool has_run_ = false;
  bool has_overflowed_ = false;
  std::vector<RowStore> stores_;
  /// By store, once they are loaded.
  std::vector<RangeIndex> ranges_;
  std::array<std::mutex, kMostShares> mutexes_;
  std::array<std::vector<SegmentPtr>, kMostShares> chains_;
  WaitingRows waiting_;
  std::vector<std::unique_ptr<LaneTools>> lanes_;
};

}  // namespace

std::unique_ptr<Stage> make_hash_join(const StageContext& context, JoinSpecPtr spec, Side built) {
  return std::make_unique<HashJoinStage>(context, std::move(spec), built);
}

}  // namespace millrace::sql
