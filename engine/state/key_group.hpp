#pragma once

#include <millrace/engine/runtime/stage.hpp>
#include <millrace/engine/state/entries.hpp>
#include <millrace/engine/state/parcel.hpp>

namespace millrace {

/// A key group's part of a step: one task, on whichever lane is free.
struct GroupTurn {
  NodeContext& context;
  const Step& step;
  /// The input watermark before this step. The elements that take() gets arrived under it, and none had expired.
  Timestamp previous_watermark;
};

/// The state of one of kKeyGroups shares of the keys, and the logic that works on it. One task at a time uses it.
class KeyGroup {
 public:
  KeyGroup() = default;
  KeyGroup(const KeyGroup&) = delete;
  KeyGroup& operator=(const KeyGroup&) = delete;
  virtual ~KeyGroup() = default;

  /// Takes in rows of a parcel, which come in the order in which they were read. It may emit.
  virtual void take(const Parcel& parcel, Selection rows, const GroupTurn& turn) = 0;
  /// After the step's last take(), and whenever a timer is due: fires what step.watermark() and step.now() have passed.
  /// It does some of that in any case, and stops when step.is_over(). The stage then takes no input until it has caught
  /// up.
  virtual void advance(const GroupTurn& turn) = 0;

  /// The earliest timers, due once their clock is past them; max() for none. They may err on the early side, provided
  /// that advance() then corrects them.
  virtual Timestamp next_event_time() const = 0;
  virtual Timestamp next_processing_time() const { return Timestamp::max(); }
  /// The earliest timestamp that it may still emit for what it holds.
  virtual Timestamp hold() const = 0;
  /// It must be, once the last window has expired.
  virtual bool empty() const = 0;
  /// True if most of its memory lies unused. The stage then replaces it by a copy that it saves and restores.
  virtual bool is_sparse() const { return false; }
  /// For the dashboard: about how many keys it holds, counted once in each window, or rows if it keeps rows. Quick.
  virtual size_t entry_count() const { return 0; }

  /// Writes its entries, each under the key that it belongs to. The job is paused meanwhile, so this must take time in
  /// proportion to what has changed. An empty group is not loaded again: a new one takes its place.
  virtual void save(EntryWriter& out) = 0;
  /// Fills a new group, perhaps with only some of the keys that were saved.
  virtual void load(const EntryReader& in) = 0;
};

}  // namespace millrace
