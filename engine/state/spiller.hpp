#pragma once

#include <millrace/engine/state/shard.hpp>

#include <array>

namespace millrace {

/// One key group's shards, and what they said when they were last asked.
struct ShardedGroup {
  Shards shards;
  /// Of the shards that keep up, and of those that are away, which always have a hold.
  DueTimes present;
  DueTimes away;
  bool has_waiting_input = false;

  /// Call after the shards have changed.
  void refresh();
  bool empty() const;
};
using ShardedGroups = std::array<ShardedGroup, kKeyGroups>;

/// Each is one shard.
ShardedGroups whole_groups(const ShardSetting& setting);

/// Decides which of a keyed stage's shards are in memory. It evicts them while memory is short. In a sweep it loads
/// those that have work to do, a few at a time, and the stage takes no input meanwhile. Finite input gets one sweep, at
/// its end. Only the driver's thread calls it.
class Spiller {
 public:
  Spiller(const ShardSetting& setting, ShardedGroups& groups) : setting_(setting), groups_(groups) {}

  /// After the groups have had their turn.
  void run(Step& step, Timestamp previous_watermark);
  /// Adds what the shards that are away need.
  void add_to(Agenda& agenda, const Step& step) const;

 private:
  struct Guest {
    ShardedGroup* group;
    Shard* shard;
    size_t weight = 0;
  };

  bool is_sweeping() const { return !guests_.empty() || !queue_.empty(); }
  bool may_sweep(const Step& step) const;
  bool has_work(const Step& step) const;
  SteadyTime::duration rest_left(const Step& step) const;
  void begin_sweep(const Step& step);
  void admit_guests(Step& step);
  void split(Step& step, const std::vector<Guest>& large);
  void serve_guests(Step& step, Timestamp previous_watermark);
  void make_room(Step& step);

  const ShardSetting& setting_;
  ShardedGroups& groups_;
  /// The sweep's shards that have yet to be loaded, last first, and those that stay in memory until they have caught
  /// up.
  std::vector<Guest> queue_;
  std::vector<Guest> guests_;
  /// The time that has gone into loading and evicting since the sweep began.
  SteadyTime::duration overhead_{};
  /// On the budget's rest clock, so that the sweeps of several stages cannot starve the input.
  SteadyTime next_sweep_;
  SteadyTime next_eviction_;
};

/// Tells the user, once in a job.
void announce_spilling(const StageContext& stage);

}  // namespace millrace
