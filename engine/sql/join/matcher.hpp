#pragma once

#include <millrace/engine/sql/expr/evaluator.hpp>
#include <millrace/engine/sql/join/net_changes.hpp>
#include <millrace/engine/sql/join/range_index.hpp>

namespace millrace::sql {

/// A row that looks for its matches.
struct Probe {
  /// Its record; or null, and what its side's codec wrote.
  const Cell* cells = nullptr;
  std::string_view encoded;
  /// The newest row of its key on the other side, or null, and the store that has it.
  StoredRow* candidates = nullptr;
  RowStore* store = nullptr;
  /// The same for a second list of rows, which a probe with candidates may have.
  StoredRow* more_candidates = nullptr;
  /// If set, only these of them can match.
  const RangeIndex::Found* narrowed = nullptr;
  /// So can only those whose deadlines are from `earliest` to `latest`.
  Timestamp earliest = Timestamp::min();
  Timestamp latest = Timestamp::max();
  /// Its row in the batch that the results' timestamps, windows and panes come from.
  uint32_t source = 0;
  /// Counted as in StoredRow.
  uint32_t matches = 0;
  int32_t weight = 1;
  /// No later row can match it.
  bool is_final = false;
};

/// The logic of every join, on one lane. It tests pairs a batch at a time, keeps the counts of matches, and gives the
/// results in the order of the probes, so that any number of them takes constant memory. A pair for which the condition
/// has no result is a bad record, and no match.
class Matcher {
 public:
  struct Change {
    RowStore* store;
    StoredRow* row;
  };

  Matcher(const JoinSpec& spec, NodeContext& context);

  /// Gives the pairs of these rows of `side`, and what the join gives for them alone. Several lanes may probe a store
  /// at once, if the probes' side is not updating or the store's is not preserved.
  void match(Side side, std::span<Probe> probes, const Batch& sources);
  /// Gives what the join gives for those of these rows that never had a match.
  void give_unmatched(Side side, std::span<const StoredRow* const> rows);
  /// An updating join's results wait for this.
  void flush_changes() {
    if (changes_) changes_->flush();
  }

  /// How many candidates it has passed over for their deadlines since this was last called.
  size_t take_passed_over() { return std::exchange(passed_over_, 0); }
  /// The stored rows that have gained a match for good, for the caller to tell their stores and to clear.
  std::vector<Change>& changed_rows() { return changed_; }

 private:
  /// Without a stored row it stands for the probe alone, and follows the probe's other pairs.
  struct Pair {
    Probe* probe;
    StoredRow* stored;
  };

  struct Decoded {
    const StoredRow* row = nullptr;
    const Cell* cells = nullptr;
  };
  static constexpr int kDecodedBits = 6;

  void add_candidates(Probe& probe);
  void add_candidate(Probe& probe, StoredRow* row);
  Cell* add_pair(Probe& probe, StoredRow* stored);
  void flush_pairs();
  Selection test_pairs();
  void reject_pair(size_t pair, const BadRecord& error);
  void take_match(const Pair& pair, Cell* record);
  /// Returns whether the stored row has gained its first match or lost its last.
  bool count_match(const Pair& pair);
  bool gives_alone(bool is_matched) const;
  /// Overwrites the cells of the other side.
  void give_alone(Side side, Cell* record, bool is_matched, int64_t weight, uint32_t source);
  void give(const Cell* record, int64_t weight, uint32_t source);

  const JoinSpec& spec_;
  NodeContext& context_;
  /// By side: where its cells start in a pair, and how many there are.
  std::array<size_t, 2> starts_;
  std::array<size_t, 2> sizes_;
  Attributes pair_columns_;
  size_t pair_width_;
  size_t result_width_;
  size_t capacity_;
  std::optional<Evaluator> residual_;
  std::optional<NetChanges> changes_;

  /// Of the call in hand.
  Side side_ = kLeft;
  const Batch* sources_ = nullptr;

  size_t passed_over_ = 0;
  std::vector<Pair> pairs_;
  /// The pairs' cells. Results that are not updating overwrite them from the start.
  LargeVector<Cell> cells_;
  /// Where some of the stored rows lie among them, by a hash of their address.
  std::array<Decoded, size_t{1} << kDecodedBits> decoded_;
  std::vector<uint32_t> tested_;
  std::vector<uint32_t> passed_;
  std::vector<uint32_t> result_sources_;
  StringArena pair_items_;
  std::vector<Cell> probe_cells_;
  StringArena probe_items_;
  std::vector<Probe> unmatched_;
  std::vector<Window> unmatched_windows_;
  std::vector<Timestamp> unmatched_times_;
  std::vector<Change> changed_;
  MetaBuffer<Timestamp> timestamps_;
  MetaBuffer<Window> windows_;
  MetaBuffer<PaneInfo> panes_;
};

}  // namespace millrace::sql
