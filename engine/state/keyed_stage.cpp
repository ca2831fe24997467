#include <millrace/engine/runtime/job_services.hpp>
#include <millrace/engine/runtime/joints.hpp>
#include <millrace/engine/runtime/status.hpp>
#include <millrace/engine/state/exchange.hpp>
#include <millrace/engine/state/keyed_stage.hpp>
#include <millrace/engine/state/spiller.hpp>

#include <algorithm>

namespace millrace {

namespace {

/// Less input than this is not worth waking other threads for.
constexpr size_t kRowsForThreads = 256;
/// Memory may always grow by this much in one turn, even under a limit that is too small to be kept.
constexpr size_t kLeastGrowth = size_t{8} << 20;
constexpr size_t kMergeBytesPerCheckpoint = size_t{32} << 20;
constexpr size_t kMergedInMemory = size_t{64} << 10;

class KeyedInlet final : public Operator {
 public:
  KeyedInlet(NodeContext& context, Exchange& exchange, const ElementType& type, const KeyedLogic& logic)
      : Operator(context), exchange_(exchange), logic_(logic) {
    if (logic.assign) assigner_ = make_window_assigner(context, *logic.assign, type, exchange);
  }

  void end_task() override { exchange_.end_task(); }
  void teardown() override {
    if (logic_.teardown) logic_.teardown(context().lane().index);
  }

 private:
  void process(const Batch& batch) override { (assigner_ ? *assigner_ : exchange_).push(batch); }

  Exchange& exchange_;
  const KeyedLogic& logic_;
  std::unique_ptr<Receiver> assigner_;
};

class KeyedStage final : public Stage {
 public:
  KeyedStage(const StageContext& context, KeyedLogic logic)
      : context_(context),
        logic_(std::move(logic)),
        setting_{context, logic_, context.job().memory, {&context.segments(), context.job().memory.page_size()}},
        groups_(whole_groups(setting_)),
        spiller_(setting_, groups_) {
    for (size_t lane = 0; lane < context.lanes(); ++lane) {
      exchanges_.push_back(std::make_unique<Exchange>(context, lane, logic_));
    }
  }

  std::unique_ptr<Operator> make_inlet(NodeContext& context, size_t /*input*/) override {
    return std::make_unique<KeyedInlet>(context, *exchanges_[context.lane().index], context_.input_type(), logic_);
  }

  void run(Step& turn) override {
    Step step =
        keeps_state_ ? turn.as_of(std::min(turn.watermark(), Window::global().max_timestamp()), turn.now()) : turn;
    const bool restoring = context_.experiments().restore_state;
    const bool releases_all = restoring || logic_.combines_per_step || step.is_checkpoint();
    release_combined(step, releases_all ? Timestamp::max() : step.watermark());
    run_groups(step);
    for (size_t i = 0; restoring && i < active_.size(); ++i) {
      for (const auto& shard : groups_[active_[i]].shards) shard->rebuild();
      groups_[active_[i]].refresh();
    }
    if (!step.is_checkpoint()) spiller_.run(step, watermark_);
    watermark_ = step.watermark();
    now_ = step.now();
    summarise(step);
    const bool has_caught_up = !agenda_.busy && !agenda_.alarm;
    if (keeps_state_ && turn.watermark() == Timestamp::max() && has_caught_up) hold_ = Timestamp::max();
  }

  void drain() override {
    keeps_state_ = logic_.outlives_drain && context_.is_checkpointed() && !context_.output_is_bounded();
  }

  Timestamp hold() const override { return hold_; }
  Agenda agenda() const override { return agenda_; }

  void report_status(StageStatus& status) const override {
    uint64_t entries = 0;
    for (const auto& exchange : exchanges_) entries += exchange->combined_entries();
    for (const ShardedGroup& group : groups_) {
      for (const auto& shard : group.shards) entries += shard->entry_count();
      if (group.away.hold == hold_ && hold_ < Timestamp::max()) status.hold_reason = "has state on disk to catch up on";
    }
    status.entries = entries;
    if (agenda_.busy) status.hold_reason = "is still working through what is due";
  }

  // For each key group, the number of its shards as a varint, and the shards. Then the sized name of the input's coder.
  void save(Step& step, SavedState& state) override {
    for (const auto& [index, merge] : *merges_) {
      for (const auto& shard : groups_[index].shards) shard->chain().apply(merge);
    }
    std::vector<Shard*> changed;
    for (const ShardedGroup& group : groups_) {
      for (const auto& shard : group.shards) {
        if (shard->has_changed()) changed.push_back(shard.get());
      }
    }
    const detail::Pager* pager = pager_if_short();
    step.for_each(changed.size(), std::exchange(rows_since_save_, 0) >= kRowsForThreads,
                  [&](NodeContext& /*context*/, size_t i) {
                    const detail::PagerScope paging(pager);
                    changed[i]->save_changes();
                  });
    for (const ShardedGroup& group : groups_) {
      state.bytes.varint(group.shards.size());
      for (const auto& shard : group.shards) shard->save(state);
    }
    state.bytes.sized(input_type_name());
    if (state.segments.empty()) state.bytes.clear();
    plan_merges(state);
  }

  void restore(Step& step, const SavedState& state) override {
    watermark_ = step.watermark();
    if (state.segments.empty()) return;
    Decoder in(state.bytes.view());
    SegmentCursor segments(state.segments);
    for (ShardedGroup& group : groups_) {
      group.shards.clear();
      for (uint64_t left = in.varint(); left > 0; --left)
        group.shards.push_back(Shard::restore(setting_, in, segments));
      if (group.shards.empty()) Decoder::fail("a key group has no shard");
      group.refresh();
    }
    const std::string saved_type(in.sized());
    const auto waits = [](const ShardedGroup& group) { return group.has_waiting_input; };
    if (saved_type != input_type_name() && std::any_of(groups_.begin(), groups_.end(), waits)) {
      throw Error("its checkpoint holds spilled input of type " + saved_type + ", and its input is now " +
                  input_type_name() + "; drain the earlier pipeline first, or start over with --reset");
    }
    step.for_each(kKeyGroups, true, [&](NodeContext& /*context*/, size_t index) {
      for (const auto& shard : groups_[index].shards) {
        const bool fits = shard->weight() <= setting_.memory.largest_piece() && !setting_.memory.is_short();
        if (fits && !shard->has_waiting_input()) shard->load();
      }
      groups_[index].refresh();
    });
    summarise(step);
  }

  StateSignature signature() const override {
    StateSignature signature = logic_.signature;
    signature["windowing"] = to_string(context_.input_windowing());
    return signature;
  }

  void prepare() override {
    for (const ShardedGroup& group : groups_) {
      if (!group.empty() && !keeps_state_) throw Error("internal error: state is left after the last window expired");
    }
  }

 private:
  std::string input_type_name() const { return to_string(context_.input_type().coder()); }
  const detail::Pager* pager_if_short() const { return setting_.memory.is_short() ? &setting_.pager : nullptr; }

  void release_combined(Step& step, Timestamp watermark) {
    const auto due = std::count_if(exchanges_.begin(), exchanges_.end(),
                                   [&](const auto& exchange) { return exchange->earliest_combined() < watermark; });
    if (due == 0) return;
    step.on_lanes(due > 1 || exchanges_[0]->earliest_combined() >= watermark,
                  [&](NodeContext& context) { exchanges_[context.lane().index]->release_combined(watermark); });
  }

  void run_groups(Step& step) {
    uint64_t addressed = 0;
    size_t rows = 0;
    for (const auto& exchange : exchanges_) {
      addressed |= exchange->addressed_groups();
      rows += exchange->waiting_rows();
    }
    rows_since_save_ += rows;
    active_.clear();
    size_t due = 0;
    for (size_t group = 0; group < kKeyGroups; ++group) {
      const bool is_due = !step.is_checkpoint() && groups_[group].present.is_due(step);
      due += is_due ? 1 : 0;
      if (is_due || ((addressed >> group) & 1) != 0) active_.push_back(group);
    }
    if (active_.empty()) return;
    const bool parallel =
        rows >= kRowsForThreads || due >= kKeyGroups / 4 || agenda_.busy || context_.output_is_bounded();
    const detail::Pager* pager = pager_if_short();
    // Groups grow alike, so the arrays of all of them may double in one turn, before any can be evicted.
    MemoryBudget& memory = setting_.memory;
    const uint64_t began_with = pager != nullptr ? memory.measure() : memory.limit().bytes / 2;
    const uint64_t ceiling = began_with + std::max(memory.working_set(), kLeastGrowth);
    step.for_each(active_.size(), parallel, [&](NodeContext& context, size_t i) {
      const detail::PagerScope paging(pager);
      run_group(active_[i], {context, step, watermark_}, memory.is_short() && memory.measure() > ceiling);
    });
    for (const auto& exchange : exchanges_) exchange->recycle_parcels();
  }

  void run_group(size_t index, const GroupTurn& turn, bool lacks_room) {
    const Shards& shards = groups_[index].shards;
    std::vector<Delivery> deliveries;
    for (const auto& exchange : exchanges_) {
      const auto middle =
          deliveries.insert(deliveries.end(), exchange->deliveries(index).begin(), exchange->deliveries(index).end());
      std::inplace_merge(deliveries.begin(), middle, deliveries.end(),
                         [](const Delivery& a, const Delivery& b) { return a.ticket < b.ticket; });
    }
    const Arrival arrival{watermark_, now_, turn.step.now()};
    // What did not fit in the inbox may not fit in the group either.
    const bool defers = lacks_room || std::any_of(deliveries.begin(), deliveries.end(),
                                                  [](const Delivery& one) { return one.spilled; });
    const auto deliver = [&](const Parcel& parcel, Selection rows, const Arrival& /*unset*/) {
      route(shards, parcel, rows, [&](Shard& shard, Selection some) {
        defers ? shard.defer(parcel, some, arrival) : shard.take(parcel, some, turn, arrival);
      });
    };
    for (const Delivery& delivery : deliveries) {
      if (delivery.spilled == nullptr) deliver(*delivery.parcel, delivery.rows, {});
      while (delivery.spilled != nullptr && !delivery.spilled->empty()) delivery.spilled->pop_page(deliver);
    }
    for (const auto& shard : shards) shard->advance(turn);
    groups_[index].refresh();
  }

  /// Merging waits for no step, and the next checkpoint waits for it, so each does a share.
  void plan_merges(SavedState& state) {
    merges_ = std::make_shared<Merges>();
    size_t planned = 0;
    for (size_t looked = 0; looked < kKeyGroups && planned < kMergeBytesPerCheckpoint; ++looked) {
      next_to_merge_ = (next_to_merge_ + 1) % kKeyGroups;
      for (const auto& shard : groups_[next_to_merge_].shards) {
        std::optional<SavedChain::Merge> merge = shard->is_loaded() ? shard->chain().plan_merge() : std::nullopt;
        if (!merge) continue;
        planned += merge->size();
        merges_->emplace_back(next_to_merge_, std::move(*merge));
      }
    }
    state.housekeeping = [merges = merges_, &store = context_.segments()] {
      for (auto& [index, merge] : *merges) {
        merge.merge();
        if (merge.merged->size() > kMergedInMemory) store.write_out(*merge.merged);
      }
    };
  }

  void summarise(const Step& step) {
    DueTimes present;
    hold_ = Timestamp::max();
    for (const ShardedGroup& group : groups_) {
      present.include(group.present);
      hold_ = std::min({hold_, group.present.hold, group.away.hold});
    }
    const bool is_behind = present.is_due(step);
    agenda_ = {.busy = is_behind,
               .full = is_behind,
               .event_time = present.event_time,
               .processing_time = present.processing_time};
    // The stage is not done while it has timers to fire, even those that hold nothing.
    if (is_behind) hold_ = std::min(hold_, Window::global().max_timestamp());
    for (const auto& exchange : exchanges_)
      agenda_.event_time = std::min(agenda_.event_time, exchange->earliest_combined());
    spiller_.add_to(agenda_, step);
  }

  const StageContext& context_;
  KeyedLogic logic_;
  ShardSetting setting_;
  std::vector<std::unique_ptr<Exchange>> exchanges_;
  ShardedGroups groups_;
  Spiller spiller_;
  std::vector<size_t> active_;
  bool keeps_state_ = false;
  size_t rows_since_save_ = 0;
  using Merges = std::vector<std::pair<size_t, SavedChain::Merge>>;
  std::shared_ptr<Merges> merges_ = std::make_shared<Merges>();
  size_t next_to_merge_ = 0;
  /// The clocks of the last turn.
  Timestamp watermark_ = Timestamp::min();
  Timestamp now_ = Timestamp::min();
  Timestamp hold_ = Timestamp::max();
  Agenda agenda_;
};

}  // namespace

void add_keys(const KeyReader& read_keys, const Batch& batch, KeyColumn& keys) {
  if (read_keys != nullptr) {
    read_keys(batch, keys);
  } else {
    keys.add(batch.size, [](size_t /*row*/) { return Key::of({}); });
  }
}

Implementation run_by_key(KeyedSharing keyed) {
  const auto shared = std::make_shared<const KeyedSharing>(std::move(keyed));
  const auto make = [shared](const StageContext& context) {
    return std::make_unique<KeyedStage>(context, shared->make_logic(context));
  };
  return {.make_stage = make, .sharing = shared};
}

Implementation run_by_key(KeyReader read_keys, std::function<KeyedLogic(const StageContext&)> make_logic) {
  KeyedSharing keyed;
  keyed.read_keys = std::move(read_keys);
  keyed.make_logic = std::move(make_logic);
  return run_by_key(std::move(keyed));
}

Implementation run_by_key(const KeyedLogic& logic) {
  return run_by_key(logic.read_keys, [logic](const StageContext& /*context*/) { return logic; });
}

}  // namespace millrace
