#include <millrace/engine/state/sliding_group.hpp>
#include <millrace/engine/state/time_heap.hpp>
#include <millrace/engine/state/window_forest.hpp>

#include <algorithm>
#include <array>

namespace millrace {

namespace {

constexpr uint32_t kNone = WindowForest::kNone;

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

/// All that is saved of a group.
struct Slices {
  /// Its trees hold the slices that have not entered a queue yet.
  WindowForest forest;
  /// By node id.
  std::shared_ptr<Accumulators> accumulators;
  /// While a window fires, [0, kept) have had their turn and [served, end) have not.
  std::vector<Queue> queues;
  size_t kept = 0;
  size_t served = 0;
  /// No window that starts before this is still to fire.
  int64_t next_start = INT64_MIN;
};

void encode(const Slices& slices, Encoder& out) {
  const WindowForest& forest = slices.forest;
  std::vector<bool> done(forest.id_limit());
  const std::vector<uint32_t> new_key_ids = forest.encode_keys(out);
  const auto write_node = [&](uint32_t id) {
    forest.encode_node(id, new_key_ids, out);
    slices.accumulators->encode(id, out);
    done[id] = true;
  };
  out.varint(slices.next_start);
  out.varint(slices.kept);
  out.varint(slices.queues.size() - (slices.served - slices.kept));
  for (size_t i = 0; i < slices.queues.size(); ++i) {
    if (i >= slices.kept && i < slices.served) continue;
    const Queue& queue = slices.queues[i];
    write_node(queue.rest);
    done[queue.result] = true;
    for (uint32_t id = queue.head; id != kNone; id = forest[id].right) {
      out.byte(1);
      write_node(id);
    }
    out.byte(0);
  }
  out.varint(forest.size() - std::count(done.begin(), done.end(), true));
  for (uint32_t id = 0; id < forest.id_limit(); ++id) {
    if (forest[id].in_use && !done[id]) write_node(id);
  }
}

class SlidingGroup final : public KeyGroup {
 public:
  SlidingGroup(WindowFn sliding, const Accumulators& prototype)
      : sliding_(std::move(sliding)), slices_{.accumulators = prototype.clone()} {}

  void take(const Parcel& parcel, Selection rows, const GroupTurn& turn) override {
    if (turn.previous_watermark > expired_before_) {
      // What comes now is too late for the windows that are due, so they fire without it.
      while (next_event_time() < turn.previous_watermark) fire_some(turn.context.output());
      slices_.next_start = std::max(slices_.next_start, sliding_.first_start(turn.previous_watermark));
      expired_before_ = turn.previous_watermark;
    }
    const MetaColumn<Window>& windows = parcel.elements.windows;
    if (sliding_.period() > sliding_.size()) rows = outside_gaps(windows, rows);
    ids_.resize(rows.size);
    forest_.insert_keys(parcel.keys, rows, ids_.data());
    for (size_t i = 0; i < rows.size; ++i) ids_[i] = find_or_make(ids_[i], windows[rows[i]]);
    slices_.accumulators->grow(forest_.id_limit());
    parcel.fold_into(*slices_.accumulators, rows, ids_.data());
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

  FrozenGroup freeze() const override {
    auto copy = std::make_shared<Slices>(slices_);
    copy->accumulators = slices_.accumulators->clone();
    return [copy](Encoder& out) { encode(*copy, out); };
  }

  void restore(Decoder& in) override {
    const auto read_node = [&] {
      const uint32_t id = forest_.decode_node(in);
      slices_.accumulators->grow(forest_.id_limit());
      slices_.accumulators->decode(id, in);
      return id;
    };
    forest_.decode_keys(in);
    slices_.next_start = static_cast<int64_t>(in.varint());
    slices_.kept = slices_.served = in.varint();
    for (uint64_t count = in.varint(); count > 0; --count) {
      Queue& queue = open_queue(read_node());
      while (in.byte() != 0) append(queue, read_node());
    }
    if (slices_.served > slices_.queues.size()) Decoder::fail("a saved window has fired for more keys than it has");
    for (uint64_t count = in.varint(); count > 0; --count) wait(read_node());
    slices_.accumulators->grow(forest_.id_limit());
  }

 private:
  /// Keys that fire together, and between two looks at the clock.
  static constexpr size_t kStride = 256;

  Window window_at(int64_t start) const { return Window::within_global(start, start + sliding_.size().count()); }
  int64_t next_start() const {
    if (!slices_.queues.empty()) return slices_.next_start;
    return std::max(slices_.next_start, sliding_.first_start(idle_keys_.earliest()));
  }
  bool has_queue(uint32_t key) const { return key < has_queue_.size() && has_queue_[key]; }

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
    if (has_queue_.size() <= key) has_queue_.resize(forest_.keys().id_limit());
    has_queue_[key] = true;
    return slices_.queues.emplace_back(Queue{.key = key, .rest = rest, .result = forest_.allocate(key, {})});
  }

  void close_queue(const Queue& queue) {
    discard(queue.rest);
    discard(queue.result);
    has_queue_[queue.key] = false;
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
    std::vector<Queue>& queues = slices_.queues;
    const int64_t start = slices_.next_start = next_start();
    const Window window = window_at(start);
    // A key that has had its turn and gone idle has nothing left before the end of this window.
    while (idle_keys_.earliest() < window.end) open_queue(forest_.allocate(idle_keys_.pop(), {}));
    slices_.accumulators->grow(forest_.id_limit());

    const size_t count = std::min(kStride, queues.size() - slices_.served);
    std::array<Key, kStride> keys;          // NOLINT(cppcoreguidelines-pro-type-member-init)
    std::array<uint32_t, kStride> results;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    for (size_t i = 0; i < count; ++i) {
      Queue& queue = queues[slices_.served + i];
      fill(queue, window.end);
      keys[i] = forest_.keys().key(queue.key);
      results[i] = queue.result;
    }
    carry_out_plan();
    out.stamp(window.max_timestamp(), window, PaneInfo::only());
    slices_.accumulators->emit(keys.data(), results.data(), count, Accumulators::After::keep, out);

    const int64_t following = start + sliding_.period().count();
    for (size_t i = 0; i < count; ++i) {
      Queue& queue = queues[slices_.served++];
      evict(queue, following);
      if (queue.head == kNone) {
        close_queue(queue);
      } else {
        queues[slices_.kept++] = queue;
      }
    }
    carry_out_plan();
    if (slices_.served == queues.size()) {
      queues.resize(slices_.kept);
      slices_.kept = slices_.served = 0;
      slices_.next_start = following;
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
    Accumulators& accumulators = *slices_.accumulators;
    if (!resets_.empty()) accumulators.reset(Selection::of(resets_));
    if (!merges_from_.empty()) accumulators.merge(accumulators, Selection::of(merges_from_), merges_into_.data());
    resets_.clear();
    merges_from_.clear();
    merges_into_.clear();
  }

  WindowFn sliding_;
  Slices slices_;
  WindowForest& forest_ = slices_.forest;
  std::vector<bool> has_queue_;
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
