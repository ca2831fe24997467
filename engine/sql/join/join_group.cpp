#include <millrace/engine/runtime/job_services.hpp>
#include <millrace/engine/sql/join/join_group.hpp>
#include <millrace/engine/sql/join/matcher.hpp>
#include <millrace/engine/state/keyed_stage.hpp>
#include <millrace/engine/state/time_heap.hpp>

namespace millrace::sql {

namespace {

// The scopes of saved entries: each side's RowStore, and for each key the time at which it perishes, as a varint.
constexpr std::array<std::string_view, 2> kRowScopes{"L", "R"};
constexpr std::string_view kClockScope = "T";

/// Pages or keys between two looks at the clock.
constexpr size_t kStride = 16;
constexpr size_t kCacheLine = 64;
constexpr size_t kMostPrefetched = 4 * kCacheLine;
/// Once probes pass over this many rows each that are too far off in time, an index by time pays.
constexpr size_t kMostPassedOver = 8;
/// However low the memory limit is, a group may hold this.
constexpr size_t kAlwaysFits = size_t{16} << 20;

/// What the groups use during a task on one lane.
struct LaneTools {
  LaneTools(const JoinSpec& spec, NodeContext& context) : matcher(spec, context) {}

  Matcher matcher;
  std::array<std::vector<uint32_t>, 2> rows;
  std::vector<StoredRow*> candidates;
  KeyColumn timed_keys;
  std::vector<Probe> probes;
  std::vector<const StoredRow*> expired;
};

struct Shared {
  JoinSpecPtr spec;
  ByteSize memory_limit;
  std::vector<std::unique_ptr<LaneTools>> lanes;

  LaneTools& tools(NodeContext& context) {
    std::unique_ptr<LaneTools>& mine = lanes[context.lane().index];
    if (!mine) mine = std::make_unique<LaneTools>(*spec, context);
    return *mine;
  }
};

bool counts_copies(const SideSpec& side) { return side.is_updating || side.is_distinct; }

class JoinGroup final : public KeyGroup {
 public:
  explicit JoinGroup(std::shared_ptr<Shared> shared)
      : shared_(std::move(shared)),
        spec_(*shared_->spec),
        stores_{RowStore(counts_copies(spec_.sides[kLeft])), RowStore(counts_copies(spec_.sides[kRight]))} {}

  void take(const Parcel& parcel, Selection rows, const GroupTurn& turn) override {
    LaneTools& tools = shared_->tools(turn.context);
    const std::string_view* const tagged = parcel.elements.values<std::string>();
    for (std::vector<uint32_t>& some : tools.rows) some.clear();
    // The rows lie scattered, and most often in another core's cache.
    for (size_t i = 0; i < rows.size; ++i) {
      __builtin_prefetch(tagged + rows[i]);
      __builtin_prefetch(parcel.keys.keys + rows[i]);
      __builtin_prefetch(parcel.keys.hashes + rows[i]);
    }
    for (size_t i = 0; i < rows.size; ++i) {
      const std::string_view row = tagged[rows[i]];
      for (size_t at = 0; at < std::min(row.size(), kMostPrefetched); at += kCacheLine) __builtin_prefetch(&row[at]);
      __builtin_prefetch(&row.back());
    }
    for (size_t i = 0; i < rows.size; ++i) {
      tools.rows[TaggedRow(tagged[rows[i]]).side()].push_back(static_cast<uint32_t>(rows[i]));
    }
    // Only the order within a side matters, and a left row may count on the right side being complete.
    for (const Side side : {kRight, kLeft}) {
      if (!tools.rows[side].empty()) take_side(side, parcel, tools, turn);
    }
    if (spec_.time_to_live) refresh_keys(parcel.keys, rows, turn.step.now() + *spec_.time_to_live);
    check_size();
  }

  void advance(const GroupTurn& turn) override {
    LaneTools& tools = shared_->tools(turn.context);
    tools.matcher.flush_changes();
    for (const Side side : kSides) expire(side, tools, turn.step);
    for (size_t done = 1; perishing_.earliest() < turn.step.now(); ++done) {
      forget_key(perishing_.pop());
      if (done % kStride == 0 && turn.step.is_over()) break;
    }
    for (RowStore& store : stores_) store.tidy();
  }

  Timestamp next_event_time() const override {
    return std::min(stores_[kLeft].next_deadline(), stores_[kRight].next_deadline());
  }
  Timestamp next_processing_time() const override { return empty() ? Timestamp::max() : perishing_.earliest(); }
  Timestamp hold() const override {
    const auto of = [&](Side side) {
      return gives_at_deadline(side) ? stores_[side].next_deadline() : Timestamp::max();
    };
    return std::min(of(kLeft), of(kRight));
  }
  bool empty() const override { return stores_[kLeft].empty() && stores_[kRight].empty(); }
  size_t entry_count() const override { return stores_[kLeft].rows() + stores_[kRight].rows(); }

  void save(EntryWriter& out) override {
    for (const Side side : kSides) {
      out.enter_scope(kRowScopes[side]);
      stores_[side].save(out);
    }
    out.enter_scope(kClockScope);
    changed_keys_.save(out, keys_, [&](uint32_t id, Encoder& value) { value.varint(perishing_.time_of(id).millis()); });
  }

  void load(const EntryReader& in) override {
    in.unfiltered().for_each([&](std::string_view scope, const Key& key, uint32_t hash, Decoder& value) {
      if (scope != kClockScope) return stores_[scope == kRowScopes[kLeft] ? kLeft : kRight].load(key, value, in);
      const Timestamp time = Timestamp::from_millis(static_cast<int64_t>(value.varint()));
      if (!in.wants(hash)) return;
      const uint32_t id = keys_.insert(key, hash);
      perishing_.set(id, spec_.time_to_live ? time : kEndOfInput);
      changed_keys_.mark_restored(id);
    });
  }

 private:
  bool gives_at_deadline(Side side) const {
    return preserves(spec_.kind, side) && spec_.kind != JoinKind::semi && !spec_.is_updating;
  }

  void take_side(Side side, const Parcel& parcel, LaneTools& tools, const GroupTurn& turn) {
    const std::string_view* const tagged = parcel.elements.values<std::string>();
    const Selection rows = Selection::of(tools.rows[side]);
    RowStore& far = stores_[other(side)];
    tools.candidates.assign(rows.size, nullptr);
    if (!far.empty()) {
      far.link();
      if (!far.is_indexed_by_time()) RowStore::look_up({&far, 1}, parcel.keys, rows, tools.candidates.data());
    }
    const bool is_counted = counts_copies(spec_.sides[side]);
    tools.probes.clear();
    for (size_t i = 0; i < rows.size; ++i) {
      const TaggedRow row(tagged[rows[i]]);
      const bool is_alone = row.has(TaggedRow::kIsAlone);
      const bool is_final = is_alone || row.has(TaggedRow::kIsLast) || row.deadline() < turn.previous_watermark;
      if (is_counted && !is_final && !count_copy(side, row)) continue;
      tools.probes.push_back({.encoded = RowBody(row.body()).cells,
                              .candidates = is_alone ? nullptr : tools.candidates[i],
                              .store = &far,
                              .source = static_cast<uint32_t>(rows[i]),
                              .weight = row.has(TaggedRow::kRetracts) ? -1 : 1,
                              .is_final = is_final});
    }
    if (spec_.sides[side].reach) limit_by_time(side, parcel, tools);
    tools.matcher.match(side, tools.probes, parcel.elements);
    if (tools.matcher.take_passed_over() > kMostPassedOver * rows.size && !far.is_indexed_by_time()) {
      far.index_by_time(reach(kLeft) + reach(kRight) + Duration(1));
    }
    for (const Matcher::Change& change : tools.matcher.changed_rows()) {
      spec_.settles() ? far.remove(*change.row) : far.touch(*change.row);
    }
    tools.matcher.changed_rows().clear();
    keep(side, tagged, tools.probes);
  }

  Duration reach(Side side) const { return spec_.sides[side].reach.value_or(Duration()); }

  /// What a probe can match lies in at most two periods of a store that is indexed by time.
  void limit_by_time(Side side, const Parcel& parcel, LaneTools& tools) {
    const RowStore& far = stores_[other(side)];
    const bool looks_up = far.is_indexed_by_time() && !far.empty();
    tools.timed_keys.clear();
    for (Probe& probe : tools.probes) {
      const Timestamp deadline = TaggedRow(parcel.elements.values<std::string>()[probe.source]).deadline();
      probe.earliest = deadline - reach(side);
      probe.latest = deadline + reach(other(side));
      if (!looks_up) continue;
      for (const Timestamp time : {probe.latest, probe.earliest})
        far.add_timed_key(parcel.keys.keys[probe.source].bytes(), time, tools.timed_keys);
    }
    if (!looks_up) return;
    tools.candidates.resize(tools.timed_keys.size());
    RowStore::look_up({&far, 1}, tools.timed_keys.span(), Selection::all(tools.candidates.size()),
                      tools.candidates.data());
    StoredRow* const* found = tools.candidates.data();
    for (Probe& probe : tools.probes) {
      StoredRow* const later = *found++;
      StoredRow* const earlier = *found++;
      if (TaggedRow(parcel.elements.values<std::string>()[probe.source]).has(TaggedRow::kIsAlone)) continue;
      probe.candidates = later != nullptr ? later : earlier;
      if (earlier != probe.candidates) probe.more_candidates = earlier;
    }
  }

  /// Returns whether the row changes what the other side's rows match.
  bool count_copy(Side side, const TaggedRow& row) {
    const SideSpec& own = spec_.sides[side];
    RowStore& store = stores_[side];
    StoredRow* const known = store.find(row.body());
    const bool retracts = row.has(TaggedRow::kRetracts);
    if (known == nullptr) {
      // A row that is taken back may have perished.
      if (!retracts) store.append(row.body(), row.deadline());
      return !retracts;
    }
    if (retracts && known->copies == 1) {
      store.remove(*known);
      return true;
    }
    if (own.is_updating) {
      known->copies += retracts ? -1 : 1;
      store.touch(*known);
    }
    return !own.is_distinct;
  }

  void keep(Side side, const std::string_view* tagged, std::span<const Probe> probes) {
    RowStore& store = stores_[side];
    const bool is_counted = counts_copies(spec_.sides[side]);
    const bool is_preserved = preserves(spec_.kind, side);
    if (is_counted && !is_preserved) return;
    const bool settles = spec_.settles();
    for (const Probe& probe : probes) {
      if (probe.is_final || (settles && probe.matches > 0)) continue;
      const TaggedRow row(tagged[probe.source]);
      StoredRow* const kept = is_counted ? store.find(row.body()) : &store.append(row.body(), row.deadline());
      if (kept != nullptr && is_preserved) kept->matches = probe.matches;
    }
  }

  void expire(Side side, LaneTools& tools, const Step& step) {
    RowStore& store = stores_[side];
    while (store.next_deadline() < step.watermark()) {
      tools.expired.clear();
      for (size_t done = 0; done < kStride && store.next_deadline() < step.watermark(); ++done) {
        store.expire_some(step.watermark(), gives_at_deadline(side) ? &tools.expired : nullptr);
      }
      if (!tools.expired.empty()) tools.matcher.give_unmatched(side, tools.expired);
      if (store.next_deadline() < step.watermark() && step.is_over()) return;
    }
  }

  void refresh_keys(KeySpan keys, Selection rows, Timestamp until) {
    for (size_t i = 0; i < rows.size; ++i) {
      const uint32_t id = keys_.insert(keys.keys[rows[i]], keys.hashes[rows[i]]);
      perishing_.set(id, std::min(until, kEndOfInput));
      changed_keys_.mark(id);
    }
  }

  void forget_key(uint32_t id) {
    for (const Side side : kSides) {
      if (!spec_.sides[side].is_perishable) continue;
      RowStore& store = stores_[side];
      store.link();
      for (StoredRow* row = store.newest(keys_.key(id), keys_.keys().hashes[id]); row != nullptr;
           row = store.older(*row)) {
        if (row->copies > 0) store.remove(*row);
      }
    }
    changed_keys_.forget(id, keys_.key(id));
    keys_.erase(id);
  }

  /// The stage spills and splits groups long before this, unless their rows share a key.
  void check_size() const {
    const size_t bytes = stores_[kLeft].bytes() + stores_[kRight].bytes();
    if (bytes <= std::max<size_t>(shared_->memory_limit.bytes / 2, kAlwaysFits)) return;
    throw Error("the rows that share one key of a join need more than half of the --memoryLimit of " +
                to_string(shared_->memory_limit) + "; raise it, or join on an equality that tells more rows apart");
  }

  std::shared_ptr<Shared> shared_;
  const JoinSpec& spec_;
  std::array<RowStore, 2> stores_;
  /// With a time to live: when each key's runs out.
  KeyIndex keys_;
  TimeHeap perishing_;
  ChangedKeys changed_keys_;
};

}  // namespace

Implementation keyed_join(JoinSpecPtr spec) {
  return run_by_key(read_tagged_keys, [spec = std::move(spec)](const StageContext& context) -> KeyedLogic {
    const auto shared = std::make_shared<Shared>(Shared{spec, context.job().memory.limit()});
    shared->lanes.resize(context.lanes());
    // Late rows were rejected before they were tagged.
    return {.read_keys = read_tagged_keys,
            .make_group = [shared] { return std::make_unique<JoinGroup>(shared); },
            .expiry = [](const Window& /*window*/) { return Timestamp::max(); },
            .outlives_drain = true};
  });
}

}  // namespace millrace::sql
