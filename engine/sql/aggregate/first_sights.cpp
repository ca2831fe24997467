#include <millrace/engine/sql/aggregate/first_sights.hpp>
#include <millrace/engine/sql/data/codec.hpp>
#include <millrace/engine/sql/data/same_cells.hpp>
#include <millrace/engine/state/keyed_stage.hpp>

#include <numeric>

// Between its two parts, a record is the keys, a bucket, the value, and the flags as bits. The keys and the bucket name
// a set, so that the values of one hot key are spread over the key groups.

namespace millrace::sql {

namespace {

constexpr int kBucketBits = 3;

uint64_t scramble(uint64_t value) { return Key::stir(value, Key::kFactors[2]) * Key::kFactors[1]; }

struct Sighting {
  Columns keys;
  size_t flags;
  KeySpec set_keys;

  size_t width() const { return keys.size() + 3; }
};

/// Packs the flags, and leaves out most of the repeats within a run of rows that have the same keys.
class Spotter final : public Operator {
 public:
  Spotter(NodeContext& context, std::shared_ptr<const Sighting> plan)
      : Operator(context), plan_(std::move(plan)), run_keys_(plan_->keys.size()) {}

 private:
  struct Seen {
    uint64_t value = 0;
    uint64_t run = 0;
    uint64_t flags = 0;
  };
  static constexpr int kSeenBits = 11;

  void process(const Batch& batch) override {
    const size_t keys = plan_->keys.size();
    const Records records(batch, keys + 1 + plan_->flags);
    Outlet& out = context().output();
    Cell* cell = static_cast<Cell*>(out.untyped_room_for(batch.size));
    kept_.clear();
    std::vector<Cell> earlier;
    earlier.reserve(keys);
    for (const Constant& key : run_keys_) earlier.push_back(key.cell());
    const Cell* previous = earlier.data();
    for (size_t row = 0; row < batch.size; previous = records[row++]) {
      const Cell* const record = records[row];
      if (!are_same(plan_->keys, record, previous)) ++run_;
      uint64_t flags = 0;
      for (size_t bit = 0; bit < plan_->flags; ++bit) flags |= record[keys + 1 + bit].low << bit;
      if (record[keys].is_null()) flags = 0;
      const uint64_t value = record[keys].low;
      const uint64_t hash = scramble(value);
      Seen& seen = seen_[hash >> (64 - kSeenBits)];
      const bool is_known = seen.run == run_ && seen.value == value;
      if (is_known && (flags & ~seen.flags) == 0) continue;
      seen = {value, run_, flags | (is_known ? seen.flags : 0)};
      for (size_t at = 0; at < keys; ++at) *cell++ = record[at];
      *cell++ = {hash >> (64 - kBucketBits), 0};
      *cell++ = {value, 0};
      *cell++ = {flags, 0};
      kept_.push_back(static_cast<uint32_t>(row));
    }
    for (size_t at = 0; at < keys; ++at) run_keys_[at] = {plan_->keys[at].type, previous[at]};
    out.added(kept_.size());
    out.send_mapped(batch, Selection::of(kept_));
  }

  std::shared_ptr<const Sighting> plan_;
  std::vector<Constant> run_keys_;
  uint64_t run_ = 1;
  std::vector<Seen> seen_{size_t{1} << kSeenBits};
  LargeVector<uint32_t> kept_;
};

/// Values with their flags, in open addressing.
class FlagSet {
 public:
  struct [[gnu::packed]] Member {
    uint64_t value;
    /// None in an empty slot.
    uint8_t flags;
  };

  std::span<const Member> slots() const { return {slots_.get(), capacity_}; }
  const Member* home(uint64_t value) const { return slots_.get() + index_of(value); }

  void reserve(size_t more) {
    while (5 * (size_ + more) > 4 * size_t{capacity_}) grow();
  }

  /// Returns those of the flags that the value did not have.
  uint8_t add(uint64_t value, uint8_t flags) {
    if (flags == 0) return 0;
    reserve(1);
    Member& member = slot_for(value);
    const auto fresh = static_cast<uint8_t>(flags & ~member.flags);
    size_ += member.flags == 0 ? 1 : 0;
    member = {value, static_cast<uint8_t>(member.flags | flags)};
    return fresh;
  }

 private:
  size_t index_of(uint64_t value) const { return (((scramble(value) << kBucketBits) >> 32) * capacity_) >> 32; }
  Member& slot_for(uint64_t value) {
    size_t at = index_of(value);
    while (slots_[at].flags != 0 && slots_[at].value != value) at = at + 1 == capacity_ ? 0 : at + 1;
    return slots_[at];
  }
  void grow() {
    constexpr uint32_t kFewestSlots = 6;
    if (capacity_ > UINT32_MAX / 2) throw Error("one group has too many distinct values");
    const uint32_t before = std::exchange(capacity_, std::max(kFewestSlots, 2 * capacity_));
    const auto old = std::exchange(slots_, std::make_unique<Member[]>(capacity_));
    for (const Member& member : std::span(old.get(), before)) {
      if (member.flags != 0) slot_for(member.value) = member;
    }
  }

  std::unique_ptr<Member[]> slots_;
  uint32_t capacity_ = 0;
  uint32_t size_ = 0;
};

class SightGroup final : public KeyGroup {
 public:
  explicit SightGroup(std::shared_ptr<const Sighting> plan) : plan_(std::move(plan)) {}

  void take(const Parcel& parcel, Selection rows, const GroupTurn& turn) override {
    const size_t keys = plan_->keys.size();
    const Records records(parcel.elements, plan_->width());
    size_t known = sets_.size();
    ids_.resize(rows.size);
    for (size_t i = 0; i < rows.size; ++i) __builtin_prefetch(records[rows[i]] + keys + 1);
    index_.insert(parcel.keys, rows, ids_.data());
    sets_.resize(index_.id_limit());
    for (const uint32_t id : ids_) __builtin_prefetch(&sets_[id]);
    for (size_t i = 0; i < rows.size; ++i) __builtin_prefetch(sets_[ids_[i]].home(records[rows[i]][keys + 1].low), 1);

    Outlet& out = turn.context.output();
    out.stamp(std::min(turn.previous_watermark, Window::global().max_timestamp()), Window::global(), {});
    for (size_t i = 0; i < rows.size; ++i) {
      const Cell* const record = records[rows[i]];
      const uint64_t value = record[keys + 1].low;
      const uint8_t fresh = sets_[ids_[i]].add(value, static_cast<uint8_t>(record[keys + 2].low));
      if (fresh == 0 && ids_[i] < known) continue;
      known = std::max<size_t>(known, ids_[i] + 1);
      if (has_chain_ && fresh != 0) unsaved_.push_back({ids_[i], {value, fresh}});
      Cell* cell = add_record(out);
      for (size_t at = 0; at < keys; ++at) *cell++ = record[at];
      *cell++ = {value, 0};
      for (size_t bit = 0; bit < plan_->flags; ++bit) *cell++ = {(fresh >> bit) & 1U, 0};
    }
    out.flush();
  }

  void advance(const GroupTurn& turn) override {
    if (next_event_time() >= turn.step.watermark()) return;
    index_ = {};
    sets_.clear();
    unsaved_.clear();
  }

  Timestamp next_event_time() const override { return empty() ? Timestamp::max() : Window::global().max_timestamp(); }
  Timestamp hold() const override { return Timestamp::max(); }
  bool empty() const override { return index_.empty(); }
  size_t entry_count() const override { return index_.size(); }

  // Each save has its number as its scope, and as the header. An entry holds a set's new members: each a varint of its
  // value, and a byte of flags. A set without members is not saved, since its row may as well be given again.
  void save(EntryWriter& out) override {
    Encoder scope;
    scope.varint(++saves_);
    out.header().raw(scope.view());
    out.enter_scope(scope.view());
    out.is_whole() ? save_all(out) : save_new(out);
    unsaved_.clear();
    has_chain_ = true;
  }

  void load(const EntryReader& in) override {
    saves_ = in.header().varint();
    in.for_each([&](std::string_view /*scope*/, const Key& key, uint32_t hash, Decoder& members) {
      const uint32_t id = index_.insert(key, hash);
      sets_.resize(index_.id_limit());
      // They may be in the order of a larger table's slots, and would pile up at the start of a growing one.
      std::vector<FlagSet::Member> all;
      while (members.remaining() > 0) all.push_back({members.varint(), members.byte()});
      sets_[id].reserve(all.size());
      for (const FlagSet::Member& member : all) sets_[id].add(member.value, member.flags);
    });
    has_chain_ = true;
  }

 private:
  struct Unsaved {
    uint32_t set;
    FlagSet::Member member;
  };

  void put(uint32_t id, std::span<const FlagSet::Member> members, EntryWriter& out) const {
    if (members.empty()) return;
    out.put(index_.key(id).bytes(), [&](Encoder& bytes) {
      for (const FlagSet::Member& member : members) {
        if (member.flags == 0) continue;
        bytes.varint(member.value);
        bytes.byte(member.flags);
      }
    });
  }

  void save_all(EntryWriter& out) const {
    for (uint32_t id = 0; id < sets_.size(); ++id) put(id, sets_[id].slots(), out);
  }

  void save_new(EntryWriter& out) {
    if (unsaved_.empty()) return;
    // A counting sort, whose counts are all 0 again afterwards.
    ends_.resize(sets_.size());
    std::vector<uint32_t> changed;
    for (const Unsaved& one : unsaved_) {
      if (ends_[one.set]++ == 0) changed.push_back(one.set);
    }
    uint32_t first = 0;
    for (const uint32_t id : changed) first += std::exchange(ends_[id], first);
    LargeVector<FlagSet::Member> members(unsaved_.size());
    for (const Unsaved& one : unsaved_) members[ends_[one.set]++] = one.member;
    first = 0;
    for (const uint32_t id : changed) {
      put(id, {members.data() + first, ends_[id] - first}, out);
      first = std::exchange(ends_[id], 0);
    }
  }

  std::shared_ptr<const Sighting> plan_;
  KeyIndex index_;
  std::vector<FlagSet> sets_;
  LargeVector<uint32_t> ids_;

  bool has_chain_ = false;
  uint64_t saves_ = 0;
  std::vector<Unsaved> unsaved_;
  std::vector<uint32_t> ends_;
};

}  // namespace

AnyCollection first_sights(const Flow& input, size_t key_count) {
  const Columns cells = input.cells();
  const Columns keys(cells.begin(), cells.begin() + static_cast<ptrdiff_t>(key_count));
  Columns packed = keys;
  packed.insert(packed.end(), {{"bucket", TypeId::tinyint}, cells[key_count], {"flags", TypeId::smallint}});
  std::vector<size_t> set_keys(key_count + 1);
  std::iota(set_keys.begin(), set_keys.end(), 0);
  const auto plan = std::make_shared<const Sighting>(
      Sighting{keys, cells.size() - key_count - 1, KeySpec(packed, set_keys, packed.size())});

  const auto make_spotter = [plan](NodeContext& context) { return std::make_unique<Spotter>(context, plan); };
  const AnyCollection spotted = step("Spot", {input.records}, [&] {
    return input.records.then(record_type(packed), {.make_operator = make_spotter, .windows = WindowUse::ignores});
  });
  const KeyedLogic logic{.read_keys = plan->set_keys.reader(),
                         .make_group = [plan] { return std::make_unique<SightGroup>(plan); },
                         .signature = {{"keys, value and filters", to_string(Type::row(cells))}},
                         .expiry = [](const Window& window) { return window.max_timestamp(); },
                         .outlives_drain = true};
  return step("FirstSights", {spotted}, [&] { return spotted.then(record_type(cells), run_by_key(logic)); });
}

}  // namespace millrace::sql
