#include <millrace/engine/runtime/split.hpp>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>

namespace millrace {

class SplitStage final : public Stage {
 public:
  SplitStage(const StageContext& context, std::shared_ptr<const Source> source)
      : context_(context), source_(std::move(source)), bounded_(context.output_is_bounded()), lanes_(context.lanes()) {}

  std::unique_ptr<Operator> make_inlet(NodeContext& context, size_t /*input*/) override {
    return std::make_unique<Inlet>(context, *this);
  }

  void run(Step& step) override {
    adopt_new_splits();
    // Every source finds its splits, or fails to, before any reads a record.
    if (!std::exchange(may_read_, true)) return;
    ring_alarms();
    if (ready_.empty()) return;
    // Input that trickles in is read on the driver's own thread.
    step.on_lanes(bounded_ || has_backlog_, [&](NodeContext& context) {
      while (read_once(step, context) && !step.is_over()) {
      }
    });
    has_backlog_ = !ready_.empty();
    settle();
  }

  Timestamp hold() const override {
    if (bounded_) return splits_.empty() ? Timestamp::max() : Timestamp::min();
    Timestamp earliest = Timestamp::max();
    for (const auto& [id, entry] : splits_) {
      earliest = std::min({earliest, entry.split->watermark(), Window::global().max_timestamp()});
    }
    return earliest;
  }

  Agenda agenda() const override {
    Agenda agenda{.busy = !ready_.empty(), .full = bounded_ && ready_.size() > kEnoughSplits};
    if (!alarms_.empty()) agenda.alarm = alarms_.begin()->first;
    return agenda;
  }

  bool list_splits(std::vector<SplitId>& splits) const override {
    for (const auto& [id, entry] : splits_) splits.push_back(id);
    return true;
  }

  void drain() override {
    if (bounded_ || std::exchange(draining_, true)) return;
    std::erase_if(splits_, [](auto& entry) { return !entry.second.split->drain(); });
    std::erase_if(ready_, [&](SplitId id) { return !splits_.contains(id); });
    for (const auto& [id, entry] : splits_) wake(id);
  }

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
    bool waiting = false;
    /// Reads that have begun and not returned.
    int readers = 0;
    bool done = false;
    /// The earliest that alarms_ holds for it.
    std::optional<SteadyTime> alarm;
  };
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
          for (auto& split : stage_.source_->make_splits(batch, row)) {
            stage_.lanes_[lane.index].found.emplace_back(
                lane.ticket, Entry{std::move(split), batch.timestamps[row], batch.windows[row], batch.panes[row]});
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

  void adopt_new_splits() {
    std::vector<std::pair<Ticket, Entry>> found;
    for (PerLane& lane : lanes_) {
      std::move(lane.found.begin(), lane.found.end(), std::back_inserter(found));
      lane.found.clear();
    }
    std::stable_sort(found.begin(), found.end(), [](const auto& a, const auto& b) { return a.first < b.first; });
    for (auto& [ticket, entry] : found) {
      if (draining_ && !entry.split->drain()) continue;
      ready_.push_back(context_.new_split_id());
      splits_.emplace(ready_.back(), std::move(entry));
    }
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
    if (has_more && bounded_) ready_.insert(std::lower_bound(ready_.begin(), ready_.end(), id), id);
    if (has_more && !bounded_) ready_.push_back(id);
    --held_;
    released_.notify_all();
  }

  bool read_once(Step& step, NodeContext& context) {
    std::unique_lock lock(mutex_);
    while (ready_.empty()) {
      if (held_ == 0) return false;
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
    if (!turn.passed_) {
      release(turn.split_, result == ReadResult::more);
      entry.done = result == ReadResult::done;
      if (result == ReadResult::waiting) waits_.push_back({turn.split_, std::move(turn.descriptors_), turn.alarm_});
    }
    if (--entry.readers == 0 && entry.done) splits_.erase(turn.split_);
    return true;
  }

  /// After the lanes have stopped.
  void settle() {
    if (context_.experiments().restore_state) restore_splits();
    for (const Wait& wait : std::exchange(waits_, {})) {
      const SplitId id = wait.split;
      Entry& entry = splits_.at(id);
      entry.waiting = true;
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
    }
  }

  const StageContext& context_;
  std::shared_ptr<const Source> source_;
  bool bounded_;
  std::vector<PerLane> lanes_;
  bool may_read_ = false;
  bool has_backlog_ = false;
  bool draining_ = false;
  std::multimap<SteadyTime, SplitId> alarms_;

  /// Guards the following while lanes read.
  std::mutex mutex_;
  std::condition_variable released_;
  std::map<SplitId, Entry> splits_;
  std::deque<SplitId> ready_;
  /// Splits whose read has neither passed nor returned.
  size_t held_ = 0;
  std::vector<Wait> waits_;
};

void Turn::pass() {
  if (!std::exchange(passed_, true)) stage_->pass(split_);
}

std::function<void()> Turn::waker() const { return stage_->waker(split_); }

Implementation read_splits(std::shared_ptr<const Source> source) {
  return {.make_stage = [source = std::move(source)](const StageContext& context) {
    return std::make_unique<SplitStage>(context, source);
  }};
}

}  // namespace millrace
