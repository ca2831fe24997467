#pragma once

#include <millrace/engine/runtime/implementation.hpp>

#include <map>
#include <span>

namespace millrace {

/// The watermark of a transform that gives endless input its event time: one for each split, of which the minimum
/// counts. Driver's thread only.
class EventTimeTracker {
 public:
  explicit EventTimeTracker(const EventTimeRule& rule) : rule_(rule) {}

  bool follows_clock() const { return !rule_.max_delay; }
  void observe(SplitId split, Timestamp latest);
  /// `live` are the splits that may still deliver; it forgets the others.
  Timestamp watermark(std::span<const SplitId> live, Timestamp now);

  void save(Encoder& out) const;
  void restore(Decoder& in);

 private:
  EventTimeRule rule_;
  std::map<SplitId, Timestamp> latest_;
  /// Of elements that a bundle held back, whose split is no longer known.
  Timestamp latest_unattributed_ = Timestamp::min();
};

}  // namespace millrace
