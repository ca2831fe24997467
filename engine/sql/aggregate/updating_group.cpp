#include <millrace/engine/sql/aggregate/updating_group.hpp>
#include <millrace/engine/sql/data/record.hpp>
#include <millrace/engine/sql/data/same_cells.hpp>

namespace millrace::sql {

namespace {

/// It keeps no results: a group's old ones are worked out just before its first input of a step.
class UpdatingGroup final : public KeyGroup {
 public:
  explicit UpdatingGroup(UpdatingGrouping plan)
      : plan_(std::move(plan)),
        keys_(plan_.grouping->keys),
        calls_(plan_.grouping->calls.size()),
        shown_(calls_ - (plan_.counts_rows ? 1 : 0)),
        states_(*plan_.prototype) {}

  void take(const Parcel& parcel, Selection rows, const GroupTurn& /*turn*/) override {
    ids_.resize(rows.size);
    index_.insert(parcel.keys, rows, ids_.data());
    states_.grow(index_.id_limit());
    status_.resize(index_.id_limit(), Status::absent);
    const size_t first = touched_.size();
    for (const uint32_t id : ids_) {
      if (status_[id] == Status::touched) continue;
      (status_[id] == Status::present ? touched_ : added_).push_back(id);
      status_[id] = Status::touched;
    }
    before_.resize(touched_.size() * calls_);
    states_.results({touched_.data() + first, touched_.size() - first}, before_.data() + (first * calls_), calls_,
                    arena_);
    parcel.fold_into(states_, rows, ids_.data());
  }

  void advance(const GroupTurn& turn) override {
    if (!touched_.empty() || !added_.empty()) {
      Outlet& out = turn.context.output();
      out.stamp(std::min(turn.previous_watermark, Window::global().max_timestamp()), Window::global(), {});
      report(touched_, true, turn);
      report(added_, false, turn);
      out.flush();
      arena_.clear();
    }
    if (next_sweep_ < turn.step.now()) drop_idle(turn.step.now());
    if (next_event_time() < turn.step.watermark()) {
      index_ = {};
      changed_ = {};
      next_sweep_ = Timestamp::max();
    }
  }

  Timestamp next_event_time() const override { return empty() ? Timestamp::max() : Window::global().max_timestamp(); }
  Timestamp next_processing_time() const override { return next_sweep_; }
  Timestamp hold() const override { return Timestamp::max(); }
  bool empty() const override { return index_.empty(); }
  bool is_sparse() const override { return index_.id_limit() > kFewKeys && 4 * index_.size() < index_.id_limit(); }
  size_t entry_count() const override { return index_.size(); }

  // An entry is the time of its last input, or 0 without a time to live, and the accumulators.
  void save(EntryWriter& out) override {
    if (empty()) out.drop_scope();
    changed_.save(out, index_, [&](uint32_t id, Encoder& value) {
      value.varint(plan_.time_to_live ? last_input_[id].millis() : 0);
      states_.encode(id, value);
    });
  }

  void load(const EntryReader& in) override {
    in.for_each([&](std::string_view /*scope*/, const Key& key, uint32_t hash, Decoder& value) {
      const uint32_t id = index_.insert(key, hash);
      const auto time = static_cast<int64_t>(value.varint());
      note_input(id, Timestamp::from_millis(time));
      states_.grow(index_.id_limit());
      states_.decode(id, value);
      changed_.mark_restored(id);
    });
    status_.assign(index_.id_limit(), Status::present);
  }

 private:
  enum class Status : uint8_t { absent, present, touched };
  static constexpr size_t kChunk = 256;
  static constexpr size_t kFewKeys = 4096;
  /// Idle groups go between one time to live and an eighth more after their last input.
  static constexpr int kSweepsPerLife = 8;

  void report(LargeVector<uint32_t>& ids, bool was_there, const GroupTurn& turn) {
    Outlet& out = turn.context.output();
    changed_.mark(ids.data(), ids.size(), index_.id_limit());
    after_.resize(kChunk * calls_);
    key_.resize(keys_.size());
    for (size_t i = 0; i < ids.size(); ++i) {
      if (i % kChunk == 0) states_.results({&ids[i], std::min(kChunk, ids.size() - i)}, after_.data(), calls_, arena_);
      const uint32_t id = ids[i];
      const Cell* const old_row = was_there ? before_.data() + (i * calls_) : nullptr;
      const Cell* const new_row = after_.data() + (i % kChunk * calls_);
      const bool stays = !plan_.counts_rows || new_row[shown_].integer() > 0;
      if (was_there != stays || (stays && !shows_the_same(old_row, new_row))) {
        keys_.unpack(index_.key(id), key_.data(), arena_);
        if (was_there) emit(old_row, -1, out);
        if (stays) emit(new_row, 1, out);
      }
      status_[id] = Status::present;
      stays ? note_input(id, turn.step.now()) : erase(id);
    }
    ids.clear();
  }

  bool shows_the_same(const Cell* a, const Cell* b) const {
    return are_same({plan_.grouping->output.data() + keys_.size(), shown_}, a, b);
  }

  void emit(const Cell* results, int64_t weight, Outlet& out) const {
    Cell* cell = add_record(out);
    for (const Cell& part : key_) *cell++ = part;
    for (size_t at = 0; at < shown_; ++at) *cell++ = results[at];
    *cell = Cell::of_integer(weight);
  }

  void note_input(uint32_t id, Timestamp now) {
    if (!plan_.time_to_live) return;
    last_input_.resize(index_.id_limit());
    last_input_[id] = now;
    next_sweep_ = std::min(next_sweep_, now + *plan_.time_to_live);
  }

  void drop_idle(Timestamp now) {
    const Duration life = *plan_.time_to_live;
    Timestamp oldest = Timestamp::max();
    for (uint32_t id = 0; id < index_.id_limit(); ++id) {
      if (!index_.contains(id)) continue;
      if (last_input_[id] + life < now) {
        erase(id);
      } else {
        oldest = std::min(oldest, last_input_[id]);
      }
    }
    next_sweep_ = std::max(oldest + life, now + (life / kSweepsPerLife));
  }

  void erase(uint32_t id) {
    changed_.forget(id, index_.key(id));
    index_.erase(id);
    states_.reset({&id, 1});
    status_[id] = Status::absent;
  }

  UpdatingGrouping plan_;
  const KeySpec& keys_;
  size_t calls_;
  size_t shown_;

  KeyIndex index_;
  GroupStates states_;
  LargeVector<Status> status_;
  ChangedKeys changed_;
  LargeVector<Timestamp> last_input_;
  Timestamp next_sweep_ = Timestamp::max();

  /// Of the step in hand: groups that had a row, with their results as they were, and those that had none.
  LargeVector<uint32_t> touched_;
  LargeVector<Cell> before_;
  LargeVector<uint32_t> added_;
  LargeVector<uint32_t> ids_;
  LargeVector<Cell> after_;
  std::vector<Cell> key_;
  StringArena arena_;
};

}  // namespace

std::unique_ptr<KeyGroup> make_updating_group(const UpdatingGrouping& plan) {
  return std::make_unique<UpdatingGroup>(plan);
}

}  // namespace millrace::sql
