#pragma once

#include <millrace/engine/runtime/memory_budget.hpp>
#include <millrace/engine/state/row_log.hpp>
#include <millrace/engine/state/session_combiner.hpp>
#include <millrace/engine/state/window_table.hpp>

#include <array>
#include <memory>
#include <vector>

namespace millrace {

using PerGroup = std::array<uint32_t, kKeyGroups>;

/// The rows of a parcel that belong to one key group.
struct Delivery {
  Ticket ticket;
  const Parcel* parcel;
  Selection rows;
  /// Takes the place of the parcel once the inbox has spilled.
  RowLog* spilled = nullptr;
};

/// One lane's side of a keyed stage: it packs elements into parcels, combining them first while that pays. If one
/// task makes too many while memory is short, they move to disk.
class Exchange final : public Receiver {
 public:
  Exchange(const StageContext& stage, size_t lane, const KeyedLogic& logic);

  void push(const Batch& batch) override;
  /// Seals the parcel of the task that is over.
  void end_task();

  /// The end of the earliest window that it is still combining (of sessions, the start), or max().
  Timestamp earliest_combined() const;
  /// Makes parcels of the windows that end before `watermark`.
  void release_combined(Timestamp watermark);
  size_t combined_entries() const;

  /// Each in the order of its tickets.
  const std::vector<Delivery>& deliveries(size_t group) const { return deliveries_[group]; }
  /// A bit for each group that has deliveries.
  uint64_t addressed_groups() const { return addressed_; }
  size_t waiting_rows() const { return waiting_rows_; }
  /// After the groups have taken them.
  void recycle_parcels();

 private:
  /// Consecutive rows of one key group.
  struct Run {
    uint32_t group;
    uint32_t size;
  };
  /// Each batch is sorted by key group as it comes, so that a group's rows share few cache lines with another's.
  struct Contents {
    explicit Contents(const ElementType& type) : elements(type) {}

    void add_keys(KeySpan from, std::span<const uint32_t> rows);
    /// Keeps the memory.
    void clear();

    Parcel parcel;
    ElementBuffer elements;
    LargeVector<Key> keys;
    LargeVector<uint32_t> hashes;
    StringArena long_keys;
    std::vector<Run> runs;
    LargeVector<uint32_t> rows_by_group;
  };
  struct Combined {
    Parcel parcel;
    WindowTable table;
    std::unique_ptr<SessionPieces> sessions;
    LargeVector<uint32_t> rows_by_group;
  };

  Selection reject_late(const Batch& batch);
  /// Returns whether the row is still in time for some window.
  bool reject_expired(const Batch& batch, size_t row);
  void combine(const Batch& batch);
  void combine_sessions(const Batch& batch);
  void spread_if_settled(KeyIndex& index, size_t rows, size_t made);
  void judge_combining();
  void release_finished_sessions();
  void release(Combined& combined);
  void pack(const Batch& batch);
  void address(const Parcel& parcel, const PerGroup& sizes, const uint32_t* rows_by_group);
  void add_backlog(size_t bytes);
  size_t open_bytes(const Contents& open) const;
  void spill();
  void clear_parcels();

  NodeContext& context_;
  const ElementType& type_;
  const KeyedLogic& logic_;
  MemoryBudget& memory_;
  SegmentStore& store_;

  std::vector<uint32_t> timely_;
  ElementBuffer timely_elements_;
  std::vector<Window> windows_;

  WindowTables tables_;
  std::unique_ptr<SessionCombiner> sessions_;
  KeyColumn keys_;
  LargeVector<uint32_t> ids_;
  WindowSplitter splitter_;
  /// Entries in tables_ or sessions_; and elements in and entries made since combining was last judged.
  size_t held_ = 0;
  size_t combined_in_ = 0;
  size_t combined_out_ = 0;
  /// Elements combined since the last new entry.
  size_t settled_ = 0;
  /// Elements to pass on as they are before combining is tried again.
  size_t bypass_ = 0;

  /// The first `sealed_` have been addressed, and the next is being filled.
  std::vector<std::unique_ptr<Contents>> contents_;
  size_t sealed_ = 0;
  std::vector<std::unique_ptr<Combined>> combined_;
  std::array<std::vector<Delivery>, kKeyGroups> deliveries_;
  uint64_t addressed_ = 0;
  size_t waiting_rows_ = 0;

  /// What an element takes, by a sample that is taken now and then.
  size_t bytes_per_row_ = 0;
  size_t rows_to_sample_ = 0;
  /// What the latest task has left in parcels.
  Ticket task_ = 0;
  size_t task_bytes_ = 0;
  std::vector<std::unique_ptr<RowLog>> spilled_;
};

}  // namespace millrace
