#include <millrace/engine/base/log.hpp>
#include <millrace/engine/runtime/held_source.hpp>
#include <millrace/engine/runtime/in_hand.hpp>
#include <millrace/engine/runtime/plan_status.hpp>
#include <millrace/engine/runtime/saved_split.hpp>
#include <millrace/engine/runtime/sharing.hpp>
#include <millrace/engine/runtime/split.hpp>

#include <xxhash.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>

namespace millrace {

class SplitStage final : public Stage {
 public:
  SplitStage(const StageContext& context, std::shared_ptr<const Source> source, bool splits_are_finite)
      : context_(context), source_(std::move(source)), finite_(splits_are_finite), lanes_(context.lanes()) {}

  std::unique_ptr<Operator> make_inlet(NodeContext& context, size_t /*input*/) override {
    return std::make_unique<Inlet>(context, *this);
  }

  void run(Step& step) override {
    adopt_new_splits();
    // Every source finds its splits, or fails to, before any reads a record.
    if (!std::exchange(may_read_, true) || step.is_checkpoint()) return;
    ring_alarms();
    if (ready_.empty()) return;
    // Input that trickles in is read on the driver's own thread.
    step.on_lanes(finite_ || has_backlog_, [&](NodeContext& context) {
      while (read_once(step, context) && !step.is_over()) {
      }
    });
    has_backlog_ = !ready_.empty();
    settle();
  }

  Timestamp hold() const override {
    if (context_.output_is_bounded()) return splits_.empty() ? Timestamp::max() : Timestamp::min();
    Timestamp earliest = Timestamp::max();
    for (const auto& [id, entry] : splits_)
      earliest = std::min({earliest, watermark_of(entry), Window::global().max_timestamp()});
    return earliest;
  }

  Agenda agenda() const override {
    Agenda agenda{.busy = !ready_.empty(), .full = finite_ && ready_.size() > kEnoughSplits};
    if (!alarms_.empty()) agenda.alarm = alarms_.begin()->first;
    return agenda;
  }

  bool list_splits(std::vector<SplitStatus>& splits) const override {
    for (const auto& [id, entry] : splits_) {
      if (!entry.split->list_parts(splits)) splits.emplace_back(id, entry.waiting ? entry.quiet_since : std::nullopt);
    }
    return true;
  }

  void report_status(StageStatus& status) const override {
    std::vector<InputStatus>& inputs = status.inputs;
    for (const auto& [id, entry] : splits_) {
      const size_t first = inputs.size();
      entry.split->report_status(inputs);
      if (inputs.size() == first) inputs.emplace_back();
      for (InputStatus& input : std::span(inputs).subspan(first)) {
        if (input.id == kNoSplit) input.id = id;
        if (input.name.empty()) input.name = fmt::format("split {}", input.id);
        if (!context_.output_is_bounded()) input.event_time = watermark_of(entry);
      }
    }
  }

  void drain() override {
    if (finite_ || std::exchange(draining_, true)) return;
    for (auto at = splits_.begin(); at != splits_.end();) at = at->second.split->drain() ? std::next(at) : retire(at);
    std::erase_if(ready_, [&](SplitId id) { return !splits_.contains(id); });
    for (const auto& [id, entry] : splits_) wake(id);
  }

  void abandon() override {
    is_abandoned_ = true;
    for (auto at = splits_.begin(); at != splits_.end();) at = retire(at);
    ready_.clear();
  }

  void save(Step& /*step*/, SavedState& state) override {
    Encoder bytes;
    std::vector<std::function<void()>> syncs;
    std::vector<std::function<void()>> acknowledgements;
    for (const Splits* splits : {&splits_, &drained_}) {
      for (const auto& [id, entry] : *splits) {
        save(id, entry, bytes);
        if (auto sync = entry.split->take_sync()) syncs.push_back(std::move(sync));
        if (auto tell = entry.split->take_acknowledgement()) acknowledgements.push_back(std::move(tell));
      }
    }
    state.before_durable = all_of(std::move(syncs));
    state.after_durable = all_of(std::move(acknowledgements));
    if (bytes.size() == 0) return;
    // Thousands of files that stand still are not written again.
    if (!saved_ || saved_->size() != bytes.size() || saved_hash_ != hash_of(bytes)) {
      saved_hash_ = hash_of(bytes);
      saved_ = std::make_shared<const Segment>(std::move(bytes));
    }
    state.segments.push_back(saved_);
  }

  void restore(Step& /*step*/, const SavedState& state) override {
    may_read_ = true;
    if (state.segments.empty()) return;
    const std::shared_ptr<const Encoder> bytes = state.segments[0]->read();
    for (Decoder in(bytes->view()); in.remaining() > 0;) {
      const SavedSplit saved = SavedSplit::decode(in);
      ready_.push_back(saved.id);
      splits_.emplace(saved.id, restore_entry(saved)).first->second.split->start(context_);
    }
    std::sort(ready_.begin(), ready_.end());
  }

  StateSignature signature() const override {
    const auto* const held = dynamic_cast<const HeldSource*>(source_.get());
    return held != nullptr ? held->notes() : StateSignature();
  }

  bool is_checkpointed() const { return context_.is_checkpointed(); }

  void pass(SplitId id) {
    const std::lock_guard lock(mutex_);
    release(id, true);
  }

  std::function<void()> waker(SplitId id) {
    return context_.loop().make_waker([this, id] { wake(id); });
  }

 private:
  static constexpr size_t kEnoughSplits = 4096;

  struct Entry {
    std::unique_ptr<Split> split;
    Timestamp timestamp;
    Window window;
    PaneInfo pane;
    /// For one that cannot save its position: the encoded element that it was made from, and which of its splits it is.
    std::shared_ptr<const Encoder> element;
    size_t ordinal = 0;
    bool waiting = false;
    std::optional<SteadyTime> quiet_since;
    /// Reads that have begun and not returned.
    int readers = 0;
    bool done = false;
    /// The earliest that alarms_ holds for it.
    std::optional<SteadyTime> alarm;
  };
  using Splits = std::map<SplitId, Entry>;
  struct Wait {
    SplitId split;
    std::vector<int> descriptors;
    std::optional<SteadyTime> alarm;
  };
  struct alignas(64) PerLane {
    std::vector<std::pair<Ticket, Entry>> found;
    Encoder scratch;
  };

  class Inlet final : public Operator {
   public:
    Inlet(NodeContext& context, SplitStage& stage) : Operator(context), stage_(stage) {}

   private:
    void process(const Batch& batch) override {
      const Lane& lane = context().lane();
      for (size_t row = 0; row < batch.size; ++row) {
        try {
          std::shared_ptr<Encoder> element;
          if (stage_.context_.is_checkpointed())
            stage_.context_.input_type().encode(batch, row, *(element = std::make_shared<Encoder>()));
          size_t ordinal = 0;
          for (auto& split : stage_.source_->make_splits(batch, row)) {
            stage_.lanes_[lane.index].found.emplace_back(
                lane.ticket, Entry{std::move(split), batch.timestamps[row], batch.windows[row], batch.panes[row],
                                   element, ordinal++});
            context().add_backlog(kNominalSplitBytes);
          }
        } catch (...) {
          context().recover(batch, row);
        }
      }
    }

    static constexpr size_t kNominalSplitBytes = 1024;
    SplitStage& stage_;
  };

  Timestamp watermark_of(const Entry& entry) const {
    return finite_ ? std::max(entry.timestamp, entry.split->watermark()) : entry.split->watermark();
  }

  void adopt_new_splits() {
    std::vector<std::pair<Ticket, Entry>> found;
    for (PerLane& lane : lanes_) {
      std::move(lane.found.begin(), lane.found.end(), std::back_inserter(found));
      lane.found.clear();
    }
    if (is_abandoned_) return;
    std::stable_sort(found.begin(), found.end(), [](const auto& a, const auto& b) { return a.first < b.first; });
    for (auto& [ticket, entry] : found) {
      const SplitId id = context_.new_split_id();
      const auto added = splits_.emplace(id, std::move(entry)).first;
      added->second.split->start(context_);
      if (draining_ && !added->second.split->drain()) {
        retire(added);
      } else {
        ready_.push_back(id);
      }
    }
  }

  Splits::iterator retire(Splits::iterator at) {
    const auto next = std::next(at);
    auto node = splits_.extract(at);
    if (draining_ && context_.is_checkpointed()) drained_.insert(std::move(node));
    return next;
  }

  static std::function<void()> all_of(std::vector<std::function<void()>> actions) {
    if (actions.empty()) return {};
    return [actions = std::move(actions)] {
      for (const auto& action : actions) action();
    };
  }

  static uint64_t hash_of(const Encoder& bytes) { return XXH3_64bits(bytes.view().data(), bytes.size()); }

  void save(SplitId id, const Entry& entry, Encoder& out) {
    Encoder position;
    const bool can_replay = entry.split->save(position);
    if (!can_replay && !entry.element) throw Error("a split that was restored can no longer save its position");
    const std::string_view bytes = can_replay ? position.view() : entry.element->view();
    SavedSplit{id, entry.timestamp, entry.window, entry.pane, can_replay, bytes, entry.ordinal}.encode(out);
    if (!can_replay && !std::exchange(has_warned_, true)) {
      log::warn("this input cannot be read again: a crash loses what was read from it since the last checkpoint");
    }
  }

  Entry restore_entry(const SavedSplit& split) const {
    Entry entry{.timestamp = split.timestamp, .window = split.window, .pane = split.pane, .ordinal = split.ordinal};
    Decoder saved(split.bytes);
    if (split.can_replay) {
      entry.split = source_->restore(saved);
      return entry;
    }
    const auto element = std::make_shared<Encoder>();
    element->raw(split.bytes);
    entry.element = element;
    const std::unique_ptr<Column> column = context_.input_type().make_column();
    const Batch input{column->reserve(1), 1, entry.timestamp, entry.window, entry.pane};
    StringArena arena;
    column->decode(0, saved, arena);
    std::vector<std::unique_ptr<Split>> splits = source_->make_splits(input, 0);
    if (entry.ordinal >= splits.size()) throw Error("an input that the checkpoint names is gone");
    entry.split = std::move(splits[entry.ordinal]);
    return entry;
  }

  void wake(SplitId id) {
    const auto found = splits_.find(id);
    if (found != splits_.end() && std::exchange(found->second.waiting, false)) ready_.push_back(id);
  }

  void ring_alarms() {
    while (!alarms_.empty() && alarms_.begin()->first <= std::chrono::steady_clock::now()) {
      const SplitId id = alarms_.extract(alarms_.begin()).mapped();
      if (const auto found = splits_.find(id); found != splits_.end()) found->second.alarm.reset();
      wake(id);
    }
  }

  /// With the mutex held. Finite splits are read to their end one after the other; endless ones take turns.
  void release(SplitId id, bool has_more) {
    if (has_more && finite_) ready_.insert(std::lower_bound(ready_.begin(), ready_.end(), id), id);
    if (has_more && !finite_) ready_.push_back(id);
    --held_;
    released_.notify_all();
  }

  bool read_once(Step& step, NodeContext& context) {
    std::unique_lock lock(mutex_);
    while (ready_.empty()) {
      if (held_ == 0) return false;
      const InHand waiting(context.lane(), nullptr);
      released_.wait(lock);
      if (step.is_over()) return false;
    }
    Turn turn;
    turn.stage_ = this;
    turn.context_ = &context;
    turn.scratch_ = &lanes_[context.lane().index].scratch;
    turn.lanes_ = lanes_.size();
    turn.split_ = ready_.front();
    ready_.pop_front();
    Entry& entry = splits_.at(turn.split_);
    turn.stamp_ = {.timestamps = entry.timestamp, .windows = entry.window, .panes = entry.pane};
    ++held_;
    ++entry.readers;
    const Ticket ticket = step.take_ticket();
    lock.unlock();

    const uint64_t sent_before = context.output().sent();
    ReadResult result = ReadResult::done;
    try {
      Step::run_task(context, ticket, turn.split_, [&] {
        context.output().stamp(entry.timestamp, entry.window, entry.pane);
        result = entry.split->read(turn);
      });
    } catch (...) {
      lock.lock();
      if (!turn.passed_) release(turn.split_, false);
      throw;
    }

    lock.lock();
    if (context.output().sent() != sent_before) entry.quiet_since.reset();
    if (!turn.passed_) {
      release(turn.split_, result == ReadResult::more);
      entry.done = result == ReadResult::done;
      if (result == ReadResult::waiting) waits_.push_back({turn.split_, std::move(turn.descriptors_), turn.alarm_});
    }
    if (--entry.readers == 0 && entry.done) retire(splits_.find(turn.split_));
    return true;
  }

  /// After the lanes have stopped.
  void settle() {
    if (context_.experiments().restore_state) restore_splits();
    for (const Wait& wait : std::exchange(waits_, {})) {
      const SplitId id = wait.split;
      Entry& entry = splits_.at(id);
      entry.waiting = true;
      if (!entry.quiet_since) entry.quiet_since = std::chrono::steady_clock::now();
      if (wait.alarm && (!entry.alarm || *wait.alarm < *entry.alarm)) {
        entry.alarm = wait.alarm;
        alarms_.emplace(*wait.alarm, id);
      }
      for (const int fd : wait.descriptors) context_.loop().when_readable(fd, id, [this, id] { wake(id); });
    }
  }

  /// A waiting split keeps the descriptors that it waits for.
  void restore_splits() {
    Encoder bytes;
    for (const SplitId id : ready_) {
      Entry& entry = splits_.at(id);
      bytes.clear();
      if (draining_ || !entry.split->save(bytes)) continue;
      Decoder in(bytes.view());
      entry.split = source_->restore(in);
      entry.split->start(context_);
    }
  }

  const StageContext& context_;
  std::shared_ptr<const Source> source_;
  /// Of each split. There may still be no end to them.
  bool finite_;
  std::vector<PerLane> lanes_;
  SegmentPtr saved_;
  uint64_t saved_hash_ = 0;
  bool has_warned_ = false;
  bool may_read_ = false;
  bool has_backlog_ = false;
  bool draining_ = false;
  bool is_abandoned_ = false;
  std::multimap<SteadyTime, SplitId> alarms_;

  /// Guards the following while lanes read.
  std::mutex mutex_;
  std::condition_variable released_;
  Splits splits_;
  /// Those that a drain has ended, whose positions the last checkpoint keeps.
  Splits drained_;
  std::deque<SplitId> ready_;
  /// Splits whose read has neither passed nor returned.
  size_t held_ = 0;
  std::vector<Wait> waits_;
};

bool reads_splits(const Stage& stage) { return dynamic_cast<const SplitStage*>(&stage) != nullptr; }

bool Turn::is_checkpointed() const { return stage_->is_checkpointed(); }

void Turn::pass() {
  if (!std::exchange(passed_, true)) stage_->pass(split_);
}

std::function<void()> Turn::waker() const { return stage_->waker(split_); }

Implementation read_splits(std::shared_ptr<const Source> source, bool splits_are_finite) {
  const auto sharing = std::make_shared<SourceSharing>();
  sharing->source = source;
  sharing->splits_are_finite = splits_are_finite;
  const auto make = [source = std::move(source), splits_are_finite](const StageContext& context) {
    return std::make_unique<SplitStage>(context, source, splits_are_finite);
  };
  return {.make_stage = make, .sharing = sharing};
}

}  // namespace millrace
