#include <millrace/engine/state/time_heap.hpp>
#include <millrace/engine/state/window_table.hpp>
#include <millrace/engine/transforms/stateful_group.hpp>

#include <array>
#include <span>

namespace millrace::detail {

namespace {

constexpr size_t kRowsAtOnce = 512;
/// Callbacks between two looks at the clock.
constexpr size_t kStride = 64;
/// A table with fewer ids than this is never worth rebuilding.
constexpr size_t kFewIds = 1024;

/// The earliest timers and hold of each of some ids: the keys of a window, or the windows of a group.
struct Deadlines {
  TimeHeap event_times;
  TimeHeap processing_times;
  TimeHeap holds;

  void set(uint32_t id, const StateSummary& summary) {
    event_times.set(id, summary.event_time);
    processing_times.set(id, summary.processing_time);
    holds.set(id, summary.hold);
  }
};

/// The keys of one window whose State is not empty.
struct Table {
  Window window;
  Timestamp expiry;
  /// Its own id among the group's.
  uint32_t number = 0;
  KeyIndex index;
  std::unique_ptr<StateArray> states;
  /// A key's times here may be too early, and are put right when their clock gets to them: most timers that are put off
  /// are put off again before that. A hold is listed only if it is before the key's event timers.
  Deadlines keys;
  /// Keys that have been taken off `keys.event_times` to fire, and the earliest of their times.
  LargeVector<uint32_t> due;
  Timestamp due_since;
  /// Once it has expired: the ids below this are gone.
  uint32_t closed = 0;
  ChangedKeys changed;
  bool is_saved = false;

  /// After a key's State has changed.
  void settle(uint32_t id) {
    if (!index.contains(id)) return;
    const StateSummary summary = states->summary(id);
    keys.event_times.set_if_earlier(id, summary.event_time);
    keys.processing_times.set_if_earlier(id, summary.processing_time);
    keys.holds.set(id, summary.hold < summary.event_time ? summary.hold : Timestamp::max());
    if (!summary.is_empty) return;
    changed.forget(id, index.key(id));
    index.erase(id);
  }
  /// The same, with the exact times.
  void relist(uint32_t id) {
    keys.event_times.erase(id);
    keys.processing_times.erase(id);
    settle(id);
  }
  Timestamp next_event_time() const {
    return std::min(keys.event_times.earliest(), due.empty() ? Timestamp::max() : due_since);
  }
  bool is_sparse() const { return index.id_limit() > kFewIds && index.id_limit() > 8 * index.size(); }
};

class StatefulGroup final : public KeyGroup {
 public:
  explicit StatefulGroup(std::shared_ptr<const StatefulShared> shared)
      : shared_(std::move(shared)), definition_(shared_->definition) {}

  void take(const Parcel& parcel, Selection rows, const GroupTurn& turn) override {
    splitter_.split(parcel.elements.windows, rows, [&](const Window& window, Selection some) {
      Table& table = table_of(window);
      begin_calls(table, turn.previous_watermark, turn);
      std::array<uint32_t, kRowsAtOnce> ids;  // NOLINT(cppcoreguidelines-pro-type-member-init)
      for (size_t first = 0; first < some.size; first += kRowsAtOnce) {
        const Selection chunk{some.list + first, std::min(kRowsAtOnce, some.size - first)};
        table.index.insert(parcel.keys, chunk, ids.data());
        table.states->grow(table.index.id_limit());
        table.changed.mark(ids.data(), chunk.size, table.index.id_limit());
        runner(turn).run_elements({&parcel.elements, chunk, ids.data(), table.states->at(0), &touched_}, window);
        settle_touched(table);
      }
      settle(table);
    });
  }

  void advance(const GroupTurn& turn) override {
    // Each clock has a share of every round, so that neither starves the other.
    while (fire_event_time(turn) + fire_processing_time(turn) > 0 && !turn.step.is_over()) {
    }
    runner(turn).end_bundle();
  }

  Timestamp next_event_time() const override { return windows_.event_times.earliest(); }
  Timestamp next_processing_time() const override { return windows_.processing_times.earliest(); }
  Timestamp hold() const override { return windows_.holds.earliest(); }
  bool empty() const override { return tables_.empty(); }
  bool is_sparse() const override { return sparse_ids_ > live_keys_; }
  size_t entry_count() const override { return live_keys_; }

  // A scope is a window, and an entry what StateArray::encode() writes.
  void save(EntryWriter& out) override {
    for (const Window& window : std::exchange(dropped_, {})) {
      out.enter_scope(window);
      out.drop_scope();
    }
    for (const uint32_t number : std::exchange(changed_numbers_, {})) {
      Counted& counted = by_number_[number];
      counted.has_changed = false;
      if (counted.table != nullptr && !out.is_whole()) save(*counted.table, out);
    }
    if (!out.is_whole()) return;
    for (auto& [window, table] : tables_) save(table, out);
  }

  void load(const EntryReader& in) override {
    std::string last_scope;
    Table* current = nullptr;
    in.for_each([&](std::string_view scope, const Key& key, uint32_t hash, Decoder& value) {
      if (current == nullptr || scope != last_scope) {
        Decoder window(last_scope = scope);
        current = &table_of(read_window(window));
        current->is_saved = true;
      }
      const uint32_t id = current->index.insert(key, hash);
      current->states->grow(current->index.id_limit());
      current->states->decode(id, value);
      current->changed.mark_restored(id);
      current->settle(id);
    });
    for (auto& [window, table] : tables_) settle(table);
  }

 private:
  /// What the group last counted for a table.
  struct Counted {
    Table* table = nullptr;
    size_t live_keys = 0;
    size_t sparse_ids = 0;
    /// Whether the number is in changed_numbers_.
    bool has_changed = false;
  };

  StatefulRunner& runner(const GroupTurn& turn) const { return *shared_->runners[turn.context.lane().index]; }

  static void save(Table& table, EntryWriter& out) {
    StateArray& states = *table.states;
    out.enter_scope(table.window);
    table.changed.save(
        out, table.index, [&](uint32_t id, Encoder& value) { states.encode(id, value); },
        [&](uint32_t id) { __builtin_prefetch(states.at(id)); });
    table.is_saved = true;
  }

  Table& table_of(const Window& window) {
    const auto [found, is_new] = tables_.try_emplace(window);
    Table& table = found->second;
    if (!is_new) return table;
    if (free_numbers_.empty()) {
      free_numbers_.push_back(static_cast<uint32_t>(by_number_.size()));
      by_number_.emplace_back();
    }
    table.window = window;
    table.expiry = shared_->windowing.expiry(window);
    table.states = definition_.make_states();
    table.number = free_numbers_.back();
    free_numbers_.pop_back();
    by_number_[table.number].table = &table;
    return table;
  }

  /// A hot key is listed many times, and most of those are passed over.
  void settle_touched(Table& table) {
    if (touched_.empty()) return;
    std::array<uint32_t, 64> settled;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    settled.fill(UINT32_MAX);
    for (const uint32_t id : touched_) {
      if (std::exchange(settled[id % settled.size()], id) != id) table.settle(id);
    }
    touched_.clear();
  }

  /// After some of a table's keys have changed. An empty table is destroyed.
  void settle(Table& table) {
    Counted& counted = by_number_[table.number];
    const size_t sparse_ids = table.is_sparse() && !table.index.empty() ? table.index.id_limit() : 0;
    live_keys_ += table.index.size() - std::exchange(counted.live_keys, table.index.size());
    sparse_ids_ += sparse_ids - std::exchange(counted.sparse_ids, sparse_ids);
    if (!std::exchange(counted.has_changed, true)) changed_numbers_.push_back(table.number);
    if (table.index.empty()) {
      if (table.is_saved) dropped_.push_back(table.window);
      counted.table = nullptr;
      windows_.set(table.number, {});
      free_numbers_.push_back(table.number);
      tables_.erase(Window(table.window));
      return;
    }
    const Timestamp last_output = definition_.minds_expiration ? table.window.max_timestamp() : table.expiry;
    windows_.set(table.number, {.event_time = std::min(table.next_event_time(), table.expiry),
                                .processing_time = table.keys.processing_times.earliest(),
                                .hold = std::min({table.keys.holds.earliest(), table.next_event_time(), last_output})});
  }

  static void begin_calls(const Table& table, Timestamp watermark, const GroupTurn& turn) {
    state_call = {.watermark = watermark, .now = turn.step.now(), .expiry = table.expiry};
  }

  /// Each of these two looks at about kStride keys, and returns how many.
  size_t fire_event_time(const GroupTurn& turn) {
    size_t calls = 0;
    while (calls < kStride && next_event_time() < turn.step.watermark()) {
      Table& table = *by_number_[windows_.event_times.top()].table;
      begin_calls(table, turn.step.watermark(), turn);
      if (table.next_event_time() < turn.step.watermark()) {
        calls += fire_due_keys(table, turn);
      } else if (definition_.minds_expiration || !table.keys.processing_times.empty()) {
        for (; calls < kStride && !table.index.empty(); ++calls) close_next_key(table, turn);
      } else {
        table.index = KeyIndex();
        ++calls;
      }
      settle(table);
    }
    return calls;
  }

  /// Keys take turns in any order, with one timer each. None is after another window's, so a key's fire in order.
  size_t fire_due_keys(Table& table, const GroupTurn& turn) {
    const Timestamp others = std::max(windows_.event_times.runner_up(), table.next_event_time());
    const Timestamp limit = std::min(turn.step.watermark(), others + Duration(1));
    if (table.due.empty()) {
      table.due_since = table.keys.event_times.earliest();
      table.keys.event_times.take_before(limit, table.due);
    }
    const size_t count = std::min(kStride, table.due.size());
    for (const uint32_t id : std::span(table.due).last(count)) {
      __builtin_prefetch(table.states->at(id));
      __builtin_prefetch(&table.index.key(id));
    }
    for (size_t i = 0; i < count; ++i) {
      const uint32_t id = table.due.back();
      table.due.pop_back();
      if (table.states->summary(id).event_time < limit) {
        fire(table, id, TimeDomain::event_time, turn);
      } else {
        table.relist(id);
      }
    }
    return count;
  }

  size_t fire_processing_time(const GroupTurn& turn) {
    size_t calls = 0;
    for (; calls < kStride && next_processing_time() < turn.step.now(); ++calls) {
      Table& table = *by_number_[windows_.processing_times.top()].table;
      begin_calls(table, turn.step.watermark(), turn);
      state_call.takes_processing_timers = table.expiry >= turn.step.watermark();
      const uint32_t id = table.keys.processing_times.top();
      if (table.states->summary(id).processing_time == table.keys.processing_times.earliest()) {
        fire(table, id, TimeDomain::processing_time, turn);
      } else {
        table.relist(id);
      }
      settle(table);
    }
    return calls;
  }

  void fire(Table& table, uint32_t id, TimeDomain domain, const GroupTurn& turn) {
    table.changed.mark(id);
    auto [fired, timestamp] = table.states->take_timer(id, domain);
    const bool is_event = domain == TimeDomain::event_time;
    if (timestamp == Timestamp::max()) {
      timestamp = std::min(turn.context.output_watermark(), table.window.max_timestamp());
      if (is_event) timestamp = std::max(timestamp, fired.time);
    }
    fired.window_is_closing = table.expiry < turn.step.watermark();
    state_call.takes_relative_event_timers = !is_event || fired.time < table.expiry;
    runner(turn).run_callback(table.index.key(id), table.states->at(id), table.window, timestamp, &fired);
    table.relist(id);
  }

  /// Fires what one key of an expired window has left, and forgets the key.
  void close_next_key(Table& table, const GroupTurn& turn) {
    while (!table.index.contains(table.closed)) ++table.closed;
    const uint32_t id = table.closed;
    state_call.takes_processing_timers = false;
    while (table.keys.event_times.contains(id) || table.keys.processing_times.contains(id)) {
      fire(table, id, table.keys.event_times.contains(id) ? TimeDomain::event_time : TimeDomain::processing_time, turn);
    }
    if (definition_.minds_expiration && table.index.contains(id)) {
      runner(turn).run_callback(table.index.key(id), table.states->at(id), table.window, table.window.max_timestamp(),
                                nullptr);
    }
    table.states->reset(id);
    table.settle(id);
  }

  std::shared_ptr<const StatefulShared> shared_;
  const StatefulDefinition& definition_;
  std::map<Window, Table> tables_;
  std::vector<Counted> by_number_;
  std::vector<uint32_t> free_numbers_;
  Deadlines windows_;
  /// Over all tables: the keys, and the ids of the tables that are mostly unused.
  size_t live_keys_ = 0;
  size_t sparse_ids_ = 0;
  /// Since the last save: the tables that have changed, and the saved ones that are gone.
  std::vector<uint32_t> changed_numbers_;
  std::vector<Window> dropped_;

  WindowSplitter splitter_;
  std::vector<uint32_t> touched_;
};

}  // namespace

std::unique_ptr<KeyGroup> make_stateful_group(std::shared_ptr<const StatefulShared> shared) {
  return std::make_unique<StatefulGroup>(std::move(shared));
}

}  // namespace millrace::detail
