#include <millrace/engine/state/sliding_group.hpp>
#include <millrace/engine/state/time_heap.hpp>
#include <millrace/engine/state/window_forest.hpp>

#include <algorithm>
#include <array>

namespace millrace {

namespace {

constexpr uint32_t kNone = WindowForest::kNone;
constexpr uint32_t kNoQueue = UINT32_MAX;

/// A key with slices in the window that fires next. Those are nodes, listed by `right` in time order: a queue of two
/// stacks. The first of them are marked, and each of these has absorbed the marked ones after it. The accumulator
/// `rest` has absorbed the others. So the window's result is that of `head`, if marked, with `rest`.
struct Queue {
  uint32_t key = 0;
  uint32_t head = kNone;
  uint32_t tail = kNone;
  uint32_t rest = kNone;
  uint32_t result = kNone;
  bool result_is_stale = true;
};

class SlidingGroup final : public KeyGroup {
 public:
  SlidingGroup(WindowFn sliding, const Accumulators& prototype)
      : sliding_(std::move(sliding)), accumulators_(prototype.clone()) {}

  void take(const Parcel& parcel, Selection rows, const GroupTurn& turn) override {
    if (turn.previous_watermark > expired_before_) {
      // What comes now is too late for the windows that are due, so they fire without it.
      while (next_event_time() < turn.previous_watermark) fire_some(turn.context.output());
      next_start_ = std::max(next_start_, sliding_.first_start(turn.previous_watermark));
      expired_before_ = turn.previous_watermark;
    }
    const MetaColumn<Window>& windows = parcel.elements.windows;
    if (sliding_.period() > sliding_.size()) rows = outside_gaps(windows, rows);
    ids_.resize(rows.size);
    forest_.insert_keys(parcel.keys, rows, ids_.data());
    for (size_t i = 0; i < rows.size; ++i) ids_[i] = find_or_make(ids_[i], windows[rows[i]]);
    accumulators_->grow(forest_.id_limit());
    parcel.fold_into(*accumulators_, rows, ids_.data());
  }

  void advance(const GroupTurn& turn) override {
    for (size_t unchecked = 0; next_event_time() < turn.step.watermark();) {
      if ((unchecked += fire_some(turn.context.output())) < kStride) continue;
      if (turn.step.is_over()) break;
      unchecked = 0;
    }
  }

  Timestamp next_event_time() const override {
    return empty() ? Timestamp::max() : window_at(next_start()).max_timestamp();
  }
  Timestamp hold() const override { return next_event_time(); }
  bool empty() const override { return forest_.size() == 0 && forest_.keys().empty(); }
  bool is_sparse() const override { return forest_.is_sparse(); }
  size_t entry_count() const override { return forest_.keys().size(); }

  // The header is `next_start_`. An entry begins with the length of the key's queue, and unless that is 0 goes on with
  // the start of the key's next window, `rest` and the queue. The slices that wait follow. Numbers are varints, and a
  // slice is its node and its accumulator.
  void save(EntryWriter& out) override {
    out.header().varint(next_start_);
    forest_.save(out, [&](uint32_t key, Encoder& value) {
      const auto write_slice = [&](uint32_t id) {
        forest_.encode_node(id, value);
        accumulators_->encode(id, value);
      };
      // A queue that is open and still empty is opened again after loading.
      const uint32_t head = has_queue(key) ? queues_[queue_of_[key]].head : kNone;
      size_t length = 0;
      for (uint32_t id = head; id != kNone; id = forest_[id].right) ++length;
      value.varint(length);
      if (length > 0) {
        value.varint(next_start_ + (queue_of_[key] < kept_ ? sliding_.period().count() : 0));
        write_slice(queues_[queue_of_[key]].rest);
        for (uint32_t id = head; id != kNone; id = forest_[id].right) write_slice(id);
      }
      forest_.for_each_node(key, write_slice);
    });
  }

  void load(const EntryReader& in) override {
    next_start_ = static_cast<int64_t>(in.header().varint());
    in.for_each([&](std::string_view /*scope*/, const Key& bytes, uint32_t hash, Decoder& value) {
      const uint32_t key = forest_.load_key(bytes, hash);
      const auto read_slice = [&] {
        const uint32_t id = forest_.decode_node(key, value);
        accumulators_->grow(forest_.id_limit());
        accumulators_->decode(id, value);
        return id;
      };
      if (uint64_t length = value.varint(); length > 0) {
        const bool has_fired = static_cast<int64_t>(value.varint()) > next_start_;
        Queue& queue = open_queue(read_slice());
        for (; length > 0; --length) append(queue, read_slice());
        if (has_fired) {
          const Queue fired = queue;
          place(queues_[kept_], queues_.size() - 1);
          place(fired, kept_++);
        }
      }
      while (value.remaining() > 0) wait(read_slice());
    });
    served_ = kept_;
  }

 private:
  /// Keys that fire together, and between two looks at the clock.
  static constexpr size_t kStride = 256;

  Window window_at(int64_t start) const { return Window::within_global(start, start + sliding_.size().count()); }
  int64_t next_start() const {
    if (!queues_.empty()) return next_start_;
    return std::max(next_start_, sliding_.first_start(idle_keys_.earliest()));
  }
  bool has_queue(uint32_t key) const { return key < queue_of_.size() && queue_of_[key] != kNoQueue; }
  void place(const Queue& queue, size_t at) {
    queue_of_[queue.key] = static_cast<uint32_t>(at);
    queues_[at] = queue;
  }

  Selection outside_gaps(const MetaColumn<Window>& slices, Selection rows) {
    rows_.clear();
    for (size_t i = 0; i < rows.size; ++i) {
      const Timestamp time = slices[rows[i]].max_timestamp();
      if (sliding_.first_start(time) <= time.millis()) rows_.push_back(static_cast<uint32_t>(rows[i]));
    }
    return {rows_.data(), rows_.size()};
  }

  uint32_t find_or_make(uint32_t key, Window slice) {
    uint32_t id = forest_.root(key);
    if (forest_[id].window == slice || (id = forest_.find(key, slice)) != kNone) return id;
    id = forest_.allocate(key, slice);
    wait(id);
    return id;
  }

  void wait(uint32_t id) {
    forest_.link(id);
    const uint32_t key = forest_[id].key;
    const Timestamp time = forest_[id].window.max_timestamp();
    if (!has_queue(key) && time < idle_keys_.time_of(key)) idle_keys_.set(key, time);
  }

  Queue& open_queue(uint32_t rest) {
    const uint32_t key = forest_[rest].key;
    if (queue_of_.size() <= key) queue_of_.resize(forest_.keys().id_limit(), kNoQueue);
    queue_of_[key] = static_cast<uint32_t>(queues_.size());
    return queues_.emplace_back(Queue{.key = key, .rest = rest, .result = forest_.allocate(key, {})});
  }

  void close_queue(const Queue& queue) {
    discard(queue.rest);
    discard(queue.result);
    queue_of_[queue.key] = kNoQueue;
    const uint32_t next = forest_.first(queue.key);
    if (next == kNone) {
      forest_.erase_key(queue.key);
    } else {
      idle_keys_.set(queue.key, forest_[next].window.max_timestamp());
    }
  }

  void append(Queue& queue, uint32_t id) {
    forest_[id].right = kNone;
    (queue.head == kNone ? queue.head : forest_[queue.tail].right) = id;
    queue.tail = id;
  }

  void enqueue(Queue& queue, uint32_t id) {
    queue.result_is_stale = true;
    const Timestamp end = forest_[id].window.end;
    if (queue.head == kNone || forest_[queue.tail].window.end <= end) {
      append(queue, id);
      plan_merge(id, queue.rest);
      return;
    }
    // It came after some of its windows had fired.
    uint32_t* hook = &queue.head;
    while (forest_[*hook].window.end <= end) hook = &forest_[*hook].right;
    const uint32_t next = forest_[id].right = std::exchange(*hook, id);
    forest_[id].marked = forest_[next].marked;
    if (!forest_[id].marked) {
      plan_merge(id, queue.rest);
      return;
    }
    for (uint32_t before = queue.head; before != id; before = forest_[before].right) plan_merge(id, before);
    plan_merge(next, id);
  }

  /// Plans the queue's result for the window that ends at `end`.
  void fill(Queue& queue, Timestamp end) {
    for (uint32_t id = kNone; (id = forest_.first(queue.key)) != kNone && forest_[id].window.end <= end;) {
      forest_.unlink(id);
      enqueue(queue, id);
    }
    if (!std::exchange(queue.result_is_stale, false)) return;
    resets_.push_back(queue.result);
    if (forest_[queue.head].marked) plan_merge(queue.head, queue.result);
    if (!forest_[queue.tail].marked) plan_merge(queue.rest, queue.result);
  }

  /// Drops the slices before `start`.
  void evict(Queue& queue, int64_t start) {
    bool spoils_rest = false;
    while (queue.head != kNone && forest_[queue.head].window.end.millis() <= start) {
      spoils_rest = !forest_[queue.head].marked;
      discard(std::exchange(queue.head, forest_[queue.head].right));
      queue.result_is_stale = true;
    }
    if (!spoils_rest) return;
    resets_.push_back(queue.rest);
    const auto planned = static_cast<std::ptrdiff_t>(merges_from_.size());
    for (uint32_t id = queue.head; id != kNone; id = forest_[id].right) {
      forest_[id].marked = true;
      if (id != queue.tail) plan_merge(forest_[id].right, id);
    }
    std::reverse(merges_from_.begin() + planned, merges_from_.end());
    std::reverse(merges_into_.begin() + planned, merges_into_.end());
  }

  /// Fires the next window for some more keys, and returns how many.
  size_t fire_some(Outlet& out) {
    const int64_t start = next_start_ = next_start();
    const Window window = window_at(start);
    // A key that has had its turn and gone idle has nothing left before the end of this window.
    ids_.clear();
    idle_keys_.take_before(window.end, ids_);
    for (const uint32_t key : ids_) open_queue(forest_.allocate(key, {}));
    forest_.raise_firsts(ids_);
    accumulators_->grow(forest_.id_limit());

    const size_t count = std::min(kStride, queues_.size() - served_);
    std::array<Key, kStride> keys;          // NOLINT(cppcoreguidelines-pro-type-member-init)
    std::array<uint32_t, kStride> results;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    for (size_t i = 0; i < count; ++i) __builtin_prefetch(&forest_[forest_.root(queues_[served_ + i].key)], 1);
    for (size_t i = 0; i < count; ++i) {
      Queue& queue = queues_[served_ + i];
      fill(queue, window.end);
      keys[i] = forest_.keys().key(queue.key);
      results[i] = queue.result;
    }
    carry_out_plan();
    out.stamp(window.max_timestamp(), window, PaneInfo::only());
    accumulators_->emit(keys.data(), results.data(), count, Accumulators::After::keep, out);

    const int64_t following = start + sliding_.period().count();
    for (size_t i = 0; i < count; ++i) {
      Queue& queue = queues_[served_++];
      forest_.touch(queue.key);
      evict(queue, following);
      if (queue.head == kNone) {
        close_queue(queue);
      } else {
        place(queue, kept_++);
      }
    }
    carry_out_plan();
    if (served_ == queues_.size()) {
      queues_.resize(kept_);
      kept_ = served_ = 0;
      next_start_ = following;
    }
    return count;
  }

  void plan_merge(uint32_t from, uint32_t into) {
    merges_from_.push_back(from);
    merges_into_.push_back(into);
  }
  void discard(uint32_t id) {
    resets_.push_back(id);
    forest_.release(id);
  }
  /// The resets, then the merges in order: two calls through the erased type for many keys.
  void carry_out_plan() {
    Accumulators& accumulators = *accumulators_;
    if (!resets_.empty()) accumulators.reset(Selection::of(resets_));
    if (!merges_from_.empty()) accumulators.merge(accumulators, Selection::of(merges_from_), merges_into_.data());
    resets_.clear();
    merges_from_.clear();
    merges_into_.clear();
  }

  WindowFn sliding_;
  /// Its trees hold the slices that have not entered a queue yet.
  WindowForest forest_;
  /// By node id.
  std::unique_ptr<Accumulators> accumulators_;
  /// While a window fires, [0, kept_) have had their turn and [served_, end) have not.
  std::vector<Queue> queues_;
  size_t kept_ = 0;
  size_t served_ = 0;
  /// By key.
  std::vector<uint32_t> queue_of_;
  /// No window that starts before this is still to fire.
  int64_t next_start_ = INT64_MIN;
  /// The keys without a queue, by the last instant of their first slice.
  TimeHeap idle_keys_;
  Timestamp expired_before_ = Timestamp::min();

  std::vector<uint32_t> rows_;
  LargeVector<uint32_t> ids_;
  std::vector<uint32_t> resets_;
  std::vector<uint32_t> merges_from_;
  std::vector<uint32_t> merges_into_;
};

}  // namespace

std::unique_ptr<KeyGroup> make_sliding_group(const WindowFn& sliding, const Reduction& reduction) {
  return std::make_unique<SlidingGroup>(sliding, *reduction.prototype);
}

}  // namespace millrace
