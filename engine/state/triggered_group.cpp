#include <millrace/engine/state/counted.hpp>
#include <millrace/engine/state/time_heap.hpp>
#include <millrace/engine/state/triggered_group.hpp>
#include <millrace/engine/state/window_forest.hpp>

#include <boost/sort/pdqsort/pdqsort.hpp>

#include <algorithm>
#include <array>

namespace millrace {

namespace {

constexpr uint32_t kNone = WindowForest::kNone;

template <class T>
[[gnu::always_inline]] inline void prefetch(const MetaColumn<T>& column, Selection rows) {
  for (size_t i = 0; !column.is_uniform() && i < rows.size; ++i) __builtin_prefetch(&column[rows.list[i]]);
}

class TriggeredGroup final : public KeyGroup {
 public:
  TriggeredGroup(std::shared_ptr<const PaneMachine> machine, const Accumulators& prototype)
      : shared_machine_(std::move(machine)), accumulators_(prototype.clone()) {}

  void take(const Parcel& parcel, Selection rows, const GroupTurn& turn) override {
    const Clocks clocks{turn.previous_watermark, turn.context.output_watermark(), turn.step.now()};
    Additions additions{parcel};
    std::array<uint32_t, kStride> keys;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    const Batch& elements = parcel.elements;
    for (size_t first = 0; first < rows.size; first += kStride) {
      const Selection some{rows.list + first, std::min(kStride, rows.size - first)};
      prefetch(elements.windows, some);
      prefetch(elements.timestamps, some);
      forest_.insert_keys(parcel.keys, some, keys.data());
      for (size_t i = 0; words_each_ > 0 && i < some.size; ++i) {
        __builtin_prefetch(words_.data() + (forest_.root(keys[i]) * words_each_), 1);
      }
      for (size_t i = 0; i < some.size; ++i) take_row(some.list[i], keys[i], additions, clocks, turn.context);
      flush(additions);
    }
  }

  void advance(const GroupTurn& turn) override {
    Outlet& out = turn.context.output();
    Clocks clocks{turn.previous_watermark, turn.context.output_watermark(), turn.step.now()};
    for (const uint32_t id : touched_) {
      if (std::exchange(forest_[id].marked, false)) carry_out(machine_.poll(state(id), clocks), id, clocks, out);
    }
    touched_.clear();

    clocks.input_watermark = turn.step.watermark();
    for (size_t served = 1; serve_event_timer(clocks, out) || serve_deadline(clocks, out); ++served) {
      if (served % kStride == 0 && turn.step.is_over()) break;
    }
    behind_ = next_event_time() < clocks.input_watermark || next_processing_time() < clocks.processing_time;
  }

  Timestamp next_event_time() const override {
    return std::min(
        {timers_.earliest(), earliest_unqueued_, served_ < due_.size() ? due_[served_].time : Timestamp::max()});
  }
  Timestamp next_processing_time() const override { return deadlines_.earliest(); }
  // The timing of a pane depends on the output watermark, which therefore must not depend on where a turn ended.
  Timestamp hold() const override { return behind_ ? Timestamp::min() : holds_.earliest(); }
  bool empty() const override {
    return forest_.size() == 0 && forest_.keys().empty() && timers_.empty() && holds_.empty() && deadlines_.empty();
  }
  bool is_sparse() const override { return forest_.is_sparse(); }
  size_t entry_count() const override { return forest_.size(); }

  // The header is a byte for `behind_`. An entry is the key's windows, each a node, the trigger's words and the time
  // from its deadline to the end of time as varints, and the accumulator.
  void save(EntryWriter& out) override {
    out.header().byte(behind_ ? 1 : 0);
    forest_.save(out, [&](uint32_t key, Encoder& value) {
      forest_.for_each_node(key, [&](uint32_t id) {
        forest_.encode_node(id, value);
        for (size_t word = 0; word < words_each_; ++word) value.varint(state(id).words[word]);
        value.varint((Timestamp::max() - deadlines_.time_of(id)).count());
        accumulators_->encode(id, value);
      });
    });
  }

  void load(const EntryReader& in) override {
    behind_ = in.header().byte() != 0;
    in.for_each([&](std::string_view /*scope*/, const Key& bytes, uint32_t hash, Decoder& value) {
      // At the end of time a key outlasts its windows.
      if (value.remaining() == 0) return;
      const uint32_t key = forest_.load_key(bytes, hash);
      while (value.remaining() > 0) load_window(key, value);
    });
    // It may have been given none of the keys that were behind.
    behind_ = behind_ && !empty();
  }

 private:
  /// Rows that are looked up together, and timers between two looks at the clock.
  static constexpr size_t kStride = 256;

  /// Rows whose records are known, and which are yet to be added to their accumulators.
  struct Additions {
    explicit Additions(const Parcel& from)  // NOLINT(cppcoreguidelines-pro-type-member-init)
        : counted(dynamic_cast<const CountedAccumulators*>(from.partials)), parcel(from) {
      if (counted != nullptr) parcel.partials = &counted->inner();
    }

    int64_t elements_in(uint32_t row) const { return counted != nullptr ? counted->count(row) : 1; }

    const CountedAccumulators* counted;
    Parcel parcel;
    size_t count = 0;
    std::array<uint32_t, kStride> rows;
    std::array<uint32_t, kStride> ids;
  };

  PaneMachine::State state(uint32_t id) { return {forest_[id], words_.data() + (id * words_each_)}; }

  void load_window(uint32_t key, Decoder& in) {
    const uint32_t id = forest_.decode_node(key, in);
    forest_.link(id);
    clear_words(id);
    for (size_t word = 0; word < words_each_; ++word) state(id).words[word] = static_cast<int64_t>(in.varint());
    deadlines_.set(id, Timestamp::max() - Duration(in.varint()));
    accumulators_->grow(forest_.id_limit());
    accumulators_->decode(id, in);
    timers_.set(id, machine_.event_timer(forest_[id]));
    if (machine_.has_holds()) holds_.set(id, machine_.hold(state(id)));
  }

  void look_at_timer_later(uint32_t id) {
    unqueued_.push_back(id);
    earliest_unqueued_ = std::min(earliest_unqueued_, forest_[id].window.max_timestamp());
  }

  void clear_words(uint32_t id) {
    if (words_each_ == 0) return;
    words_.resize(forest_.id_limit() * words_each_);
    std::fill_n(state(id).words, words_each_, 0);
  }

  void flush(Additions& additions) {
    accumulators_->grow(forest_.id_limit());
    const Selection rows{additions.rows.data(), std::exchange(additions.count, 0)};
    additions.parcel.fold_into(*accumulators_, rows, additions.ids.data());
  }

  void take_row(uint32_t row, uint32_t key, Additions& additions, const Clocks& clocks, NodeContext& context) {
    const Batch& elements = additions.parcel.elements;
    const Window window = elements.windows[row];
    uint32_t id = forest_.root(key);
    const bool in_place = is_sessions_ ? extend_last_session(id, window, clocks) : forest_[id].window == window;
    if (!in_place) id = merging_ ? merge(key, window, additions, clocks) : find_or_make(key, window);

    WindowForest::Node& node = forest_[id];
    if (PaneMachine::closed(node)) {
      context.reject_late(elements, row, "late: the trigger of its window " + to_string(window) + " had finished");
      return;
    }
    if (machine_.add(state(id), elements.timestamps[row], clocks, additions.elements_in(row)) &&
        !std::exchange(node.marked, true)) {
      touched_.push_back(id);
    }
    additions.rows[additions.count] = row;
    additions.ids[additions.count++] = id;
  }

  /// What merge() would do in the common case: the window falls into the key's last session, which has not ended.
  bool extend_last_session(uint32_t root, Window window, const Clocks& clocks) {
    const WindowForest::Node& node = forest_[root];
    const Window session = node.window;
    if (window.start < session.start || window.start >= session.end || node.right != kNone ||
        session.end <= clocks.input_watermark) {
      return false;
    }
    if (window.end > session.end) machine_.widen(state(root), {session.start, window.end}, clocks);
    return true;
  }

  uint32_t make(uint32_t key, Window window) {
    const uint32_t id = forest_.allocate(key, window);
    forest_.link(id);
    clear_words(id);
    look_at_timer_later(id);
    return id;
  }

  uint32_t find_or_make(uint32_t key, Window window) {
    const uint32_t id = forest_.find(key, window);
    return id != kNone ? id : make(key, window);
  }

  uint32_t neighbour_to_merge(uint32_t key, Window window) {
    const WindowFn& fn = machine_.strategy().window_fn;
    const auto [before, after] = forest_.neighbours(key, window);
    if (before != kNone && (forest_[before].window == window || fn.should_merge(forest_[before].window, window))) {
      return before;
    }
    return after != kNone && fn.should_merge(window, forest_[after].window) ? after : kNone;
  }

  /// Returns the record of the window that `window` becomes part of.
  uint32_t merge(uint32_t key, Window window, Additions& additions, const Clocks& clocks) {
    parts_.clear();
    bool reopens = false;
    for (uint32_t part = kNone; (part = neighbour_to_merge(key, window)) != kNone;) {
      window = window.span(forest_[part].window);
      if (parts_.empty() && window == forest_[part].window) return part;
      reopens |= forest_[part].window.end <= clocks.input_watermark;
      forest_.unlink(part);
      parts_.push_back(part);
    }
    if (parts_.empty()) return make(key, window);

    uint32_t id = parts_[0];
    if (parts_.size() == 1) {
      machine_.widen(state(id), window, clocks);
    } else {
      flush(additions);
      for (size_t i = 1; i < parts_.size(); ++i) id = join(id, parts_[i], window, clocks);
    }
    forest_.link(id);
    if (reopens) look_at_timer_later(id);
    return id;
  }

  /// Union by rank, so that no value is copied more than a logarithmic number of times.
  uint32_t join(uint32_t into, uint32_t from, Window merged, const Clocks& clocks) {
    if (forest_[from].rank > forest_[into].rank) std::swap(into, from);
    if (forest_[from].rank == forest_[into].rank) ++forest_[into].rank;
    machine_.merge(state(into), state(from), merged, clocks);
    accumulators_->merge(*accumulators_, {&from, 1}, &into);
    accumulators_->reset({&from, 1});
    release(from);
    return into;
  }

  void release(uint32_t id) {
    timers_.erase(id);
    holds_.erase(id);
    deadlines_.erase(id);
    forest_.release(id);
  }

  void remove(uint32_t id, const Clocks& clocks) {
    if (clocks.input_watermark == Timestamp::max()) {
      // No element can follow, so the trees and keys need no upkeep, and go all at once.
      release(id);
      if (forest_.size() == 0) forest_.clear();
      return;
    }
    const uint32_t key = forest_[id].key;
    forest_.unlink(id);
    release(id);
    if (forest_.root(key) == kNone) forest_.erase_key(key);
  }

  void carry_out(const Firing& firing, uint32_t id, const Clocks& clocks, Outlet& out) {
    forest_.touch(forest_[id].key);
    if (firing.emits) {
      out.stamp(firing.timestamp, forest_[id].window, firing.pane);
      const auto after = firing.discards ? Accumulators::After::discard : Accumulators::After::keep;
      accumulators_->emit(&forest_.keys().key(forest_[id].key), &id, 1, after, out);
    }
    if (firing.discards) accumulators_->reset({&id, 1});
    if (firing.removes) {
      remove(id, clocks);
      return;
    }
    if (machine_.has_holds()) holds_.set(id, machine_.hold(state(id)));
    if (machine_.has_deadlines()) deadlines_.set(id, machine_.next_deadline(state(id), clocks));
  }

  void collect_due_timers(Timestamp watermark) {
    due_.clear();
    served_ = 0;
    timers_.take_before(watermark, unqueued_);
    due_.reserve(unqueued_.size());
    for (const uint32_t id : unqueued_) {
      if (!forest_[id].in_use) continue;
      const Timestamp time = machine_.event_timer(forest_[id]);
      if (time < watermark) {
        due_.push_back({time, id});
      } else {
        timers_.set(id, time);
      }
    }
    unqueued_.clear();
    earliest_unqueued_ = Timestamp::max();
    boost::sort::pdqsort_branchless(due_.begin(), due_.end(),
                                    [](const auto& a, const auto& b) { return a.time < b.time; });
  }

  bool serve_event_timer(const Clocks& clocks, Outlet& out) {
    const Timestamp watermark = clocks.input_watermark;
    if (served_ == due_.size() && next_event_time() < watermark) collect_due_timers(watermark);
    if (served_ == due_.size()) return false;
    const uint32_t id = due_[served_++].id;
    // It may be listed twice, or have been merged since.
    if (id >= forest_.id_limit() || !forest_[id].in_use || machine_.event_timer(forest_[id]) >= watermark) return true;
    const Firing firing = machine_.on_event_timer(state(id), clocks);
    carry_out(firing, id, clocks, out);
    if (!firing.removes) timers_.set(id, machine_.event_timer(forest_[id]));
    return true;
  }

  bool serve_deadline(const Clocks& clocks, Outlet& out) {
    if (deadlines_.earliest() >= clocks.processing_time) return false;
    const uint32_t id = deadlines_.pop();
    carry_out(machine_.poll(state(id), clocks), id, clocks, out);
    return true;
  }

  std::shared_ptr<const PaneMachine> shared_machine_;
  const PaneMachine& machine_ = *shared_machine_;
  size_t words_each_ = machine_.words();
  bool merging_ = machine_.strategy().needs_merging();
  bool is_sessions_ = merging_ && machine_.strategy().window_fn.kind() == WindowFn::Kind::sessions;

  WindowForest forest_;
  /// These three are by node id.
  LargeVector<int64_t> words_;
  std::unique_ptr<Accumulators> accumulators_;
  TimeHeap deadlines_;
  /// The last turn ended with timers still due.
  bool behind_ = false;
  /// Each record is in timers_, in unqueued_, or in due_ from served_ on. Its time there may be too early, and is put
  /// right when the watermark gets to it. So a growing session never moves its timer, and finite input needs no heap.
  TimeHeap timers_;
  LargeVector<uint32_t> unqueued_;
  Timestamp earliest_unqueued_ = Timestamp::max();
  LargeVector<TimeHeap::Entry> due_;
  size_t served_ = 0;
  TimeHeap holds_;
  /// The marked records, whose triggers are to be asked in this turn.
  std::vector<uint32_t> touched_;
  std::vector<uint32_t> parts_;
};

}  // namespace

std::unique_ptr<KeyGroup> make_triggered_group(std::shared_ptr<const PaneMachine> machine, const Reduction& reduction) {
  return std::make_unique<TriggeredGroup>(std::move(machine), *reduction.prototype);
}

}  // namespace millrace
