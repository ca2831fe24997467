#pragma once

#include <millrace/engine/coders/paging.hpp>
#include <millrace/engine/runtime/memory_budget.hpp>
#include <millrace/engine/state/row_log.hpp>
#include <millrace/engine/state/saved_chain.hpp>

namespace millrace {

/// What the shards of one stage share.
struct ShardSetting {
  const StageContext& stage;
  const KeyedLogic& logic;
  MemoryBudget& memory;
  detail::Pager pager;
};

/// The earliest timers and hold of some state.
struct DueTimes {
  Timestamp event_time = Timestamp::max();
  Timestamp processing_time = Timestamp::max();
  Timestamp hold = Timestamp::max();

  bool is_due(const Step& step) const { return event_time < step.watermark() || processing_time < step.now(); }
  void include(const DueTimes& other);
};

class Shard;
/// In the order of their hashes, without gaps.
using Shards = std::vector<std::unique_ptr<Shard>>;

/// Gives each shard its rows, in order.
void route(const Shards& shards, const Parcel& parcel, Selection rows, FunctionRef<void(Shard&, Selection)> visit);

/// The state of a range of hashes, in memory or on disk: a whole key group, until that is too large to load. While it
/// is away, its input waits on disk too and holds the watermark. It later takes that input under the clocks of its
/// arrival. One task at a time uses it.
class Shard {
 public:
  Shard(const ShardSetting& setting, HashRange hashes);

  uint32_t first_hash() const { return hashes_.first; }
  /// Its state or some of its input is on disk, so it does not keep up with the stage's clocks.
  bool is_away() const { return is_evicted_ || !waiting_.empty(); }
  bool has_waiting_input() const { return !waiting_.empty(); }
  bool is_loaded() const { return group_ != nullptr; }
  bool empty() const { return !is_away() && (!group_ || group_->empty()); }
  size_t entry_count() const { return group_ ? group_->entry_count() : 0; }
  DueTimes deadlines() const;

  void take(const Parcel& parcel, Selection rows, const GroupTurn& turn, const Arrival& arrival);
  /// Makes the rows wait even if it is in memory.
  void defer(const Parcel& parcel, Selection rows, const Arrival& arrival);
  /// Fires what is due, unless it is away.
  void advance(const GroupTurn& turn);

  /// Roughly the memory that it needs to catch up.
  size_t weight() const { return state_weight_ + waiting_.weight(); }
  bool is_too_large() const;
  /// Replaces a shard that is too large.
  Shards split();
  void load();
  /// Works through some of its waiting input, or all of it and then advances.
  void catch_up(const GroupTurn& turn);
  /// Moves its state to disk, unless there is little.
  void evict();
  /// Replaces its group by a copy that it saves and restores.
  void rebuild();

  SavedChain& chain() { return chain_; }
  bool has_changed() const { return unsaved_turns_ > 0; }
  /// Brings the chain up to date.
  void save_changes(bool prefers_changes = false);
  /// After save_changes().
  void save(SavedState& state);
  /// One that has state is away until it is loaded.
  static std::unique_ptr<Shard> restore(const ShardSetting& setting, Decoder& in, SegmentCursor& segments);

 private:
  KeyGroup& group();
  void refresh();
  void merge_chain();
  void fire_up_to(Timestamp watermark, Timestamp now, const GroupTurn& turn);

  const ShardSetting& setting_;
  HashRange hashes_;
  /// Made on first use.
  std::unique_ptr<KeyGroup> group_;
  /// The group's answers as of its last task.
  DueTimes deadlines_;
  SavedChain chain_;
  size_t unsaved_turns_ = 0;
  bool is_evicted_ = false;
  /// Of the state as it was last saved.
  size_t state_weight_ = 0;
  /// Its weight comes from few keys, so splitting it again would not help.
  bool is_skewed_ = false;
  RowLog waiting_;
  /// No waiting row arrived under an earlier watermark.
  Timestamp waiting_since_ = Timestamp::max();
};

}  // namespace millrace
