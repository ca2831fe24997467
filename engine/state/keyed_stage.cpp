#include <millrace/engine/runtime/joints.hpp>
#include <millrace/engine/state/exchange.hpp>
#include <millrace/engine/state/keyed_stage.hpp>
#include <millrace/engine/state/saved_chain.hpp>

#include <algorithm>

namespace millrace {

namespace {

/// Less input than this is not worth waking other threads for.
constexpr size_t kRowsForThreads = 256;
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
  KeyedStage(const StageContext& context, KeyedLogic logic) : context_(context), logic_(std::move(logic)) {
    for (size_t lane = 0; lane < context.lanes(); ++lane) {
      exchanges_.push_back(std::make_unique<Exchange>(context.on_lane(lane), context.input_type(), logic_));
    }
  }

  std::unique_ptr<Operator> make_inlet(NodeContext& context, size_t /*input*/) override {
    return std::make_unique<KeyedInlet>(context, *exchanges_[context.lane().index], context_.input_type(), logic_);
  }

  void run(Step& step) override {
    const bool restoring = context_.experiments().restore_state;
    release_combined(step, restoring || step.is_checkpoint() ? Timestamp::max() : step.watermark());
    run_groups(step);
    for (size_t i = 0; restoring && i < active_.size(); ++i) rebuild(groups_[active_[i]]);
    watermark_ = step.watermark();
    summarise(step);
  }

  Timestamp hold() const override { return hold_; }
  Agenda agenda() const override { return agenda_; }

  void save(Step& step, SavedState& state) override {
    for (const auto& [index, merge] : *merges_) groups_[index].chain.apply(merge);
    active_.clear();
    for (size_t index = 0; index < kKeyGroups; ++index) {
      if (std::exchange(groups_[index].has_changed, false)) active_.push_back(index);
    }
    step.for_each(
        active_.size(), std::exchange(rows_since_save_, 0) >= kRowsForThreads,
        [&](NodeContext& /*context*/, size_t i) { groups_[active_[i]].chain.save(*groups_[active_[i]].group); });
    for (const Slot& slot : groups_)
      state.segments.insert(state.segments.end(), slot.chain.segments().begin(), slot.chain.segments().end());
    if (!state.segments.empty()) {
      for (const Slot& slot : groups_) state.bytes.varint(slot.chain.segments().size());
    }
    plan_merges(state);
  }

  void restore(Step& step, const SavedState& state) override {
    watermark_ = step.watermark();
    if (state.segments.empty()) return;
    Decoder in(state.bytes.view());
    std::span<const SegmentPtr> segments = state.segments;
    for (Slot& slot : groups_) {
      const size_t length = in.varint();
      if (length > segments.size()) Decoder::fail("a key group has more segments than its stage");
      slot.chain = SavedChain(segments.first(length));
      segments = segments.subspan(length);
    }
    step.for_each(kKeyGroups, true, [&](NodeContext& /*context*/, size_t index) {
      if (!groups_[index].chain.segments().empty()) load(groups_[index]);
    });
    summarise(step);
  }

  StateSignature signature() const override {
    StateSignature signature = logic_.signature;
    signature["windowing"] = to_string(context_.input_windowing());
    return signature;
  }

  void prepare() override {
    for (const Slot& slot : groups_) {
      if (slot.group && !slot.group->empty())
        throw Error("internal error: state is left after the last window expired");
    }
  }

 private:
  /// A group, made on first use, and its answers as of its last task.
  struct Slot {
    std::unique_ptr<KeyGroup> group;
    SavedChain chain;
    /// Since the chain was brought up to date.
    bool has_changed = false;
    Timestamp event_time = Timestamp::max();
    Timestamp processing_time = Timestamp::max();
    Timestamp hold = Timestamp::max();

    bool is_due(const Step& step) const { return event_time < step.watermark() || processing_time < step.now(); }
    void refresh() {
      event_time = group->next_event_time();
      processing_time = group->next_processing_time();
      hold = group->hold();
    }
  };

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
      const bool is_due = !step.is_checkpoint() && groups_[group].is_due(step);
      due += is_due ? 1 : 0;
      if (is_due || ((addressed >> group) & 1) != 0) active_.push_back(group);
    }
    const bool parallel =
        rows >= kRowsForThreads || due >= kKeyGroups / 4 || agenda_.busy || context_.output_is_bounded();
    step.for_each(active_.size(), parallel,
                  [&](NodeContext& context, size_t i) { run_group(active_[i], {context, step, watermark_}); });
    for (const auto& exchange : exchanges_) exchange->recycle_parcels();
  }

  void run_group(size_t index, const GroupTurn& turn) {
    Slot& slot = groups_[index];
    if (!slot.group) slot.group = logic_.make_group();
    std::vector<Delivery> deliveries;
    for (const auto& exchange : exchanges_) {
      const auto middle =
          deliveries.insert(deliveries.end(), exchange->deliveries(index).begin(), exchange->deliveries(index).end());
      std::inplace_merge(deliveries.begin(), middle, deliveries.end(),
                         [](const Delivery& a, const Delivery& b) { return a.ticket < b.ticket; });
    }
    for (const Delivery& delivery : deliveries) slot.group->take(*delivery.parcel, delivery.rows, turn);
    slot.group->advance(turn);
    slot.has_changed = true;
    slot.refresh();
    const bool goes_on = turn.step.watermark() < Timestamp::max();
    if (goes_on && !slot.is_due(turn.step) && slot.group->is_sparse()) rebuild(slot);
  }

  void load(Slot& slot) const {
    slot.group = logic_.make_group();
    slot.chain.restore(*slot.group);
    slot.refresh();
  }

  void rebuild(Slot& slot) const {
    const bool restoring = context_.experiments().restore_state;
    slot.chain.save(*slot.group, restoring);
    if (std::optional<SavedChain::Merge> merge = restoring ? slot.chain.plan_merge() : std::nullopt) {
      merge->merge();
      slot.chain.apply(*merge);
    }
    load(slot);
    if (!restoring && !context_.is_checkpointed()) slot.chain = {};
  }

  /// Merging waits for no step, and the next checkpoint waits for it, so each does a share.
  void plan_merges(SavedState& state) {
    merges_ = std::make_shared<Merges>();
    size_t planned = 0;
    for (size_t looked = 0; looked < kKeyGroups && planned < kMergeBytesPerCheckpoint; ++looked) {
      next_to_merge_ = (next_to_merge_ + 1) % kKeyGroups;
      if (std::optional<SavedChain::Merge> merge = groups_[next_to_merge_].chain.plan_merge()) {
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
    agenda_ = {};
    hold_ = Timestamp::max();
    for (const Slot& slot : groups_) {
      agenda_.event_time = std::min(agenda_.event_time, slot.event_time);
      agenda_.processing_time = std::min(agenda_.processing_time, slot.processing_time);
      hold_ = std::min(hold_, slot.hold);
    }
    agenda_.busy = agenda_.full = agenda_.event_time < step.watermark() || agenda_.processing_time < step.now();
    // The stage is not done while it has timers to fire, even those that hold nothing.
    if (agenda_.busy) hold_ = std::min(hold_, Window::global().max_timestamp());
    for (const auto& exchange : exchanges_)
      agenda_.event_time = std::min(agenda_.event_time, exchange->earliest_combined());
  }

  const StageContext& context_;
  KeyedLogic logic_;
  std::vector<std::unique_ptr<Exchange>> exchanges_;
  std::array<Slot, kKeyGroups> groups_;
  std::vector<size_t> active_;
  size_t rows_since_save_ = 0;
  using Merges = std::vector<std::pair<size_t, SavedChain::Merge>>;
  std::shared_ptr<Merges> merges_ = std::make_shared<Merges>();
  size_t next_to_merge_ = 0;
  Timestamp watermark_ = Timestamp::min();
  Timestamp hold_ = Timestamp::max();
  Agenda agenda_;
};

}  // namespace

std::unique_ptr<Stage> make_keyed_stage(const StageContext& context, KeyedLogic logic) {
  return std::make_unique<KeyedStage>(context, std::move(logic));
}

}  // namespace millrace
