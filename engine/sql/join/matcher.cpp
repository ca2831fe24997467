#include <millrace/engine/sql/data/record.hpp>
#include <millrace/engine/sql/join/matcher.hpp>

#include <algorithm>
#include <atomic>

namespace millrace::sql {

namespace {

constexpr size_t kPrefetchDistance = 16;
constexpr size_t kCacheLine = 64;
constexpr size_t kFirstTry = 16;
constexpr size_t kDeepestPrefetch = 256;

Attributes both(Attributes left, const Attributes& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

/// Rows are too short for a call of memmove to pay. `to` is not after `from`, if they overlap.
inline void copy_cells(const Cell* from, size_t count, Cell* to) {
  for (size_t i = 0; i < count; ++i) {
    to[i] = from[i];
    asm("");
  }
}

inline void prefetch(const StoredRow* row) {
  __builtin_prefetch(row);
  __builtin_prefetch(reinterpret_cast<const char*>(row) + kCacheLine - 1);
}

/// Follows the candidates of some probes side by side, so that the cache misses of their links overlap.
void prefetch_chains(std::span<const Probe> probes) {
  std::array<std::pair<const Probe*, StoredRow*>, kPrefetchDistance> chains;
  size_t count = 0;
  for (const Probe& probe : probes.first(std::min(probes.size(), chains.size()))) {
    if (probe.candidates != nullptr && probe.narrowed == nullptr) chains[count++] = {&probe, probe.candidates};
  }
  for (size_t depth = 0; depth < kDeepestPrefetch && count > 1; ++depth) {
    for (const auto& [probe, row] : std::span(chains).first(std::exchange(count, 0))) {
      __builtin_prefetch(&row->body().back());
      StoredRow* const next = probe->store->older(*row);
      if (next == nullptr) continue;
      prefetch(next);
      chains[count++] = {probe, next};
    }
  }
}

}  // namespace

Matcher::Matcher(const JoinSpec& spec, NodeContext& context)
    : spec_(spec),
      context_(context),
      starts_{0, spec.sides[kLeft].columns.size()},
      sizes_{spec.sides[kLeft].columns.size(), spec.sides[kRight].columns.size()},
      pair_columns_(both(spec.sides[kLeft].columns, spec.sides[kRight].columns)),
      pair_width_(std::max({size_t{1}, pair_columns_.size(), spec.columns.size()})),
      result_width_(std::max<size_t>(1, spec.columns.size())),
      capacity_(context.output().batch_size()),
      cells_(capacity_ * pair_width_),
      probe_cells_(pair_width_) {
  if (spec.residual) residual_.emplace(Exprs{spec.residual}, pair_columns_, pair_width_);
  if (spec.is_updating) changes_.emplace(spec, context.output());
}

void Matcher::match(Side side, std::span<Probe> probes, const Batch& sources) {
  side_ = side;
  sources_ = &sources;
  const bool is_preserved = preserves(spec_.kind, side);
  // Without a key, all probes have the same chain.
  const bool follows_chains = spec_.sides[side].key.size() > 0 && (residual_ || !tests_existence(spec_.kind));
  for (size_t i = 0; i < probes.size(); ++i) {
    if (i + kPrefetchDistance < probes.size()) {
      if (const StoredRow* const ahead = probes[i + kPrefetchDistance].candidates; ahead != nullptr) prefetch(ahead);
    }
    if (i % kPrefetchDistance == 0 && follows_chains) prefetch_chains(probes.subspan(i));
    Probe& probe = probes[i];
    if (probe.candidates != nullptr) add_candidates(probe);
    if (!is_preserved) continue;
    const bool is_known = !residual_ || probe.candidates == nullptr;
    const bool is_matched = probe.matches > 0 || (!pairs_.empty() && pairs_.back().probe == &probe);
    if (is_known && (!gives_alone(is_matched) || !(is_matched || probe.is_final || changes_))) continue;
    add_pair(probe, nullptr);
  }
  flush_pairs();
  probe_items_.clear();
}

void Matcher::add_candidates(Probe& probe) {
  const bool tests_this = tests_existence(spec_.kind) && side_ == kLeft;
  const bool needs_one = tests_this && !spec_.sides[kRight].is_updating;
  const bool skips_matched = spec_.settles() && side_ == kRight;
  // Where one match will do, it is looked for among a few candidates first, and then among ever more.
  size_t added = 0;
  const auto add = [&](StoredRow* row) {
    if (needs_one && ++added >= kFirstTry && std::has_single_bit(added)) flush_pairs();
    add_candidate(probe, row);
  };
  if (probe.narrowed != nullptr) {
    for (const RangeIndex::Entry& entry : probe.narrowed->entries) {
      if (needs_one && probe.matches > 0) return;
      if (entry.extent.high >= probe.narrowed->least) add(entry.row);
    }
    return;
  }
  for (StoredRow* const newest : {probe.candidates, probe.more_candidates}) {
    if (newest == nullptr) return;
    StoredRow* row = newest->copies > 0 ? newest : probe.store->older(*newest);
    if (tests_this && !residual_) {
      probe.matches = row != nullptr ? 1 : 0;
      return;
    }
    for (; row != nullptr && !(needs_one && probe.matches > 0); row = probe.store->older(*row)) {
      if (row->deadline < probe.earliest || row->deadline > probe.latest) {
        ++passed_over_;
      } else if (!skips_matched || row->matches == 0) {
        add(row);
      }
    }
  }
}

inline void Matcher::add_candidate(Probe& probe, StoredRow* row) {
  const Side far = other(side_);
  Cell* const cells = add_pair(probe, row) + starts_[far];
  // A hot key's row is decoded once for each batch.
  Decoded& known = decoded_[(reinterpret_cast<uintptr_t>(row) * Key::kFactors[0]) >> (64 - kDecodedBits)];
  if (known.row == row) return copy_cells(known.cells, sizes_[far], cells);
  Decoder in(RowBody(row->body()).cells);
  spec_.sides[far].codec.decode(in, cells, pair_items_, Text::borrowed);
  known = {row, cells};
}

inline Cell* Matcher::add_pair(Probe& probe, StoredRow* stored) {
  if (pairs_.size() == capacity_) flush_pairs();
  if (probe.cells == nullptr) {
    // Only the probe in hand uses these cells.
    Decoder in(probe.encoded);
    spec_.sides[side_].codec.decode(in, probe_cells_.data(), probe_items_, Text::borrowed);
    probe.cells = probe_cells_.data();
  }
  Cell* const record = cells_.data() + (pairs_.size() * pair_width_);
  copy_cells(probe.cells, sizes_[side_], record + starts_[side_]);
  if (residual_ && stored != nullptr) tested_.push_back(static_cast<uint32_t>(pairs_.size()));
  pairs_.push_back({&probe, stored});
  return record;
}

Selection Matcher::test_pairs() {
  if (tested_.empty()) return {};
  try {
    residual_->begin(cells_.data(), pairs_.size());
    return residual_->select(0,
                             tested_.size() == pairs_.size() ? Selection::all(pairs_.size()) : Selection::of(tested_));
  } catch (const BadRecord&) {
    passed_.clear();
  }
  for (const uint32_t pair : tested_) {
    try {
      residual_->begin(cells_.data() + (pair * pair_width_), 1);
      if (residual_->select(0, Selection::all(1)).size > 0) passed_.push_back(pair);
    } catch (const BadRecord& error) {
      reject_pair(pair, error);
    }
  }
  return Selection::of(passed_);
}

void Matcher::reject_pair(size_t pair, const BadRecord& error) {
  Encoder text;
  record_type({pair_columns_.begin(), pair_columns_.end()})
      ->print({.slots = cells_.data() + (pair * pair_width_), .size = 1}, 0, text);
  context_.reject_record({}, text.view(), error.what());
}

void Matcher::flush_pairs() {
  if (pairs_.empty()) return;
  const Selection passed = test_pairs();
  size_t next_passed = 0;
  for (size_t i = 0; i < pairs_.size(); ++i) {
    const Pair& pair = pairs_[i];
    const Probe& probe = *pair.probe;
    Cell* const record = cells_.data() + (i * pair_width_);
    if (pair.stored == nullptr) {
      const bool is_matched = probe.matches > 0;
      if (is_matched || probe.is_final || changes_) give_alone(side_, record, is_matched, probe.weight, probe.source);
    } else if (!residual_) {
      take_match(pair, record);
    } else if (next_passed < passed.size && passed[next_passed] == i) {
      ++next_passed;
      take_match(pair, record);
    }
  }
  if (!result_sources_.empty()) {
    const Selection rows = Selection::of(result_sources_);
    timestamps_.append(0, sources_->timestamps, rows);
    windows_.append(0, sources_->windows, rows);
    panes_.append(0, sources_->panes, rows);
    context_.output().send({cells_.data(), rows.size, timestamps_.column(), windows_.column(), panes_.column(),
                            Lineage{.parent = sources_, .rows = rows.list}});
  }
  decoded_ = {};
  pairs_.clear();
  tested_.clear();
  result_sources_.clear();
  pair_items_.clear();
}

inline void Matcher::take_match(const Pair& pair, Cell* record) {
  Probe& probe = *pair.probe;
  const Side far = other(side_);
  const SideSpec& stored_side = spec_.sides[far];
  const uint32_t copies = stored_side.is_distinct ? 1 : pair.stored->copies;
  probe.matches = stored_side.is_updating ? probe.matches + copies : 1;
  if (!tests_existence(spec_.kind)) give(record, int64_t{probe.weight} * copies, probe.source);
  if (!preserves(spec_.kind, far) || !count_match(pair)) return;
  const bool is_matched = probe.weight > 0;
  if (changes_) give_alone(far, record, !is_matched, -int64_t{copies}, probe.source);
  give_alone(far, record, is_matched, copies, probe.source);
}

bool Matcher::count_match(const Pair& pair) {
  if (spec_.sides[side_].is_updating) {
    pair.stored->matches += pair.probe->weight;
    pair.probe->store->touch(*pair.stored);
    return pair.stored->matches == (pair.probe->weight > 0 ? 1 : 0);
  }
  const std::atomic_ref matches(pair.stored->matches);
  if (matches.load(std::memory_order_relaxed) > 0) return false;
  matches.store(1, std::memory_order_relaxed);
  changed_.push_back({pair.probe->store, pair.stored});
  return true;
}

inline bool Matcher::gives_alone(bool is_matched) const {
  return spec_.kind == JoinKind::mark || is_matched == (spec_.kind == JoinKind::semi);
}

void Matcher::give_alone(Side side, Cell* record, bool is_matched, int64_t weight, uint32_t source) {
  if (!gives_alone(is_matched)) return;
  if (spec_.kind == JoinKind::mark) {
    record[sizes_[kLeft]] = Cell::of_integer(is_matched ? 1 : 0);
  } else if (!tests_existence(spec_.kind)) {
    std::fill_n(record + starts_[other(side)], sizes_[other(side)], Cell::null());
  }
  give(record, weight, source);
}

inline void Matcher::give(const Cell* record, int64_t weight, uint32_t source) {
  if (changes_) return changes_->add(record, weight);
  // A pair gives at most one result, which is no wider than it.
  Cell* const result = cells_.data() + (result_sources_.size() * result_width_);
  if (result != record) copy_cells(record, spec_.columns.size(), result);
  result_sources_.push_back(source);
}

void Matcher::give_unmatched(Side side, std::span<const StoredRow* const> rows) {
  unmatched_.clear();
  unmatched_windows_.clear();
  unmatched_times_.clear();
  for (const StoredRow* row : rows) {
    if (row->matches > 0) continue;
    const RowBody body(row->body());
    unmatched_.push_back({.encoded = body.cells, .source = static_cast<uint32_t>(unmatched_.size()), .is_final = true});
    if (!spec_.window_lateness) continue;
    unmatched_times_.push_back(unmatched_windows_.emplace_back(window_of_key(body.key)).max_timestamp());
  }
  Batch sources{.size = unmatched_.size(), .timestamps = kEndOfInput};
  if (!unmatched_windows_.empty()) {
    sources.timestamps = MetaColumn<Timestamp>::of(unmatched_times_.data());
    sources.windows = MetaColumn<Window>::of(unmatched_windows_.data());
  }
  match(side, unmatched_, sources);
}

}  // namespace millrace::sql
