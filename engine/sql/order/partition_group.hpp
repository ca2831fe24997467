#pragma once

#include <millrace/engine/model/pcollection.hpp>
#include <millrace/engine/sql/order/row_packer.hpp>
#include <millrace/engine/sql/order/row_pool.hpp>
#include <millrace/engine/state/key_group.hpp>
#include <millrace/engine/state/time_heap.hpp>

namespace millrace::sql::ordering {

/// Which rows a partition holds, and in what order.
struct PartitionSpec {
  /// It has a partition, if only an empty one. Rows with equal keys stay in the order in which they were read; those
  /// with weights go by their cells, so that one can be found again.
  Packing packing;
  /// Only this many of the first rows are kept. Not for input with weights.
  uint64_t kept = kNoLimit;
  /// Of rows with equal keys, the one that was read last comes first.
  bool newest_first = false;
  std::optional<Duration> ttl;
  /// See KeyedLogic.
  bool outlives_drain = false;
};

/// A key group that holds each partition's rows in order. It gathers a step's input, and changes each partition once.
///
/// A partition's entry is varints of the milliseconds from its timer to the end of time, of its last input's time and
/// of the number of its rows; then the rows, without the partition in their keys; then what save_more() writes.
class PartitionGroup : public KeyGroup {
 public:
  void take(const Parcel& parcel, Selection rows, const GroupTurn& turn) final;
  void advance(const GroupTurn& turn) final;
  Timestamp next_event_time() const final;
  Timestamp next_processing_time() const final { return state_.expiries.earliest(); }
  Timestamp hold() const final { return state_.timers.earliest(); }
  bool empty() const final { return state_.index.empty(); }
  bool is_sparse() const final { return state_.pool.is_sparse(); }
  size_t entry_count() const final { return state_.index.size(); }
  void save(EntryWriter& out) final;
  void load(const EntryReader& in) final;

 protected:
  /// What a step has done to one partition, whose rows are the new ones already.
  struct Edit {
    uint32_t id = 0;
    /// The rows before this are as they were.
    size_t first = 0;
    /// The rows that it had from `first` on.
    std::vector<PackedRow> before;
    /// Those that were taken back.
    std::vector<PackedRow> gone;
    /// Ascending: where rows have come or gone.
    std::vector<size_t> places;
    /// That of its first input.
    Timestamp timestamp;
  };

  /// It borrows `spec`.
  explicit PartitionGroup(const PartitionSpec& spec) : spec_(spec) {}

  // The outlet is stamped. A partition that is left without rows or a timer is erased.
  virtual void on_edit(const Edit& edit, Outlet& out) = 0;
  /// The watermark is past the partition's timer, which has been cleared.
  virtual void on_timer(uint32_t /*id*/, Timestamp /*watermark*/, Outlet& /*out*/) {}
  /// Whether it has rows still to emit, which no time to live may drop.
  virtual bool owes_output(uint32_t /*id*/) const { return false; }
  /// How many of its first rows have been emitted for good. After a drain, earlier rows may come, and go after these.
  virtual size_t settled(uint32_t /*id*/) const { return 0; }
  virtual void on_erase(uint32_t /*id*/) {}
  virtual void save_more(uint32_t /*id*/, Encoder& /*out*/) const {}
  virtual void load_more(uint32_t /*id*/, Decoder& /*in*/) {}

  std::span<PackedRow> rows_of(uint32_t id) { return state_.partitions[id].rows(); }
  size_t size_of(uint32_t id) const { return state_.partitions[id].size; }
  void set_timer(uint32_t id, Timestamp time) { state_.timers.set(id, time); }
  // Rows that these two remove last until the outlet is flushed.
  void replace(PackedRow& row, PackedRow by) { garbage_.push_back(std::exchange(row, state_.pool.copy(by))); }
  void drop_first(uint32_t id, size_t count);

 private:
  struct Partition {
    /// With one row, that row; with more, a list of them in the pool.
    PackedRow place{nullptr};
    uint32_t size = 0;
    /// One more than the index of its latest Arrival, or 0.
    uint32_t latest = 0;

    std::span<PackedRow> rows() {
      return {size > 1 ? reinterpret_cast<PackedRow*>(const_cast<char*>(place.data())) : &place, size};
    }
  };
  struct Arrival {
    PackedRow row;
    /// As Partition::latest.
    uint32_t previous;
    int32_t weight;
  };
  struct State {
    KeyIndex index;
    std::vector<Partition> partitions;
    RowPool pool;
    ChangedKeys changed;
    /// What the pool held at the last save.
    size_t saved_bytes = 0;
    TimeHeap timers;
    /// With a time to live. An expiry errs on the early side.
    TimeHeap expiries;
    LargeVector<Timestamp> last_inputs;
  };

  int compare_rows(PackedRow a, PackedRow b) const;
  bool beats(PackedRow row, PackedRow older) const {
    return compare_keys(row.key(), older.key()) < (spec_.newest_first ? 1 : 0);
  }
  void note_input(uint32_t id, Timestamp now);
  void sort_arrivals(Partition& partition);
  void apply_arrivals(uint32_t id);
  void set_rows(Partition& partition, size_t first, PackedRows rows);
  void after_change(uint32_t id);
  void erase(uint32_t id);
  void fire_timers(const GroupTurn& turn);

  const PartitionSpec& spec_;
  State state_;

  LargeVector<uint32_t> ids_;
  std::vector<Arrival> arrivals_;
  std::vector<std::pair<uint32_t, Timestamp>> touched_;
  std::vector<Arrival> sorted_;
  std::vector<PackedRow> merged_;
  std::vector<PackedRow> garbage_;
  Edit edit_;
};

/// Applies a keyed stage of such groups, and before it the operator that packs their rows. `make_group` must keep
/// `spec` alive.
AnyCollection group_partitions(const AnyCollection& input, const std::shared_ptr<const PartitionSpec>& spec,
                               std::function<std::unique_ptr<KeyGroup>()> make_group, Columns output,
                               const std::string& payload);

/// Changes of one partition on their way to an outlet.
class ChangeList {
 public:
  /// Rows have `cells`, of which those at `shown` come out, and then a weight. `key` is positions in the output.
  ChangeList(const Columns& cells, std::vector<size_t> shown, std::vector<size_t> key);

  void add(PackedRow row, int weight) { changes_.push_back({row, weight}); }
  /// In the order given; or if there is a key, so that a row's old version comes straight before its new one.
  void emit(Outlet& out);

 private:
  struct Change {
    PackedRow row;
    int weight;
  };
  void pair_by_key();

  Columns cells_;
  RecordCodec codec_;
  std::vector<size_t> shown_;
  std::vector<size_t> key_;
  std::vector<Change> changes_;
  std::vector<Cell> records_;
  StringArena arena_;
};

}  // namespace millrace::sql::ordering
