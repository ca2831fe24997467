#include <millrace/engine/runtime/event_time.hpp>

#include <algorithm>

namespace millrace {

void EventTimeTracker::observe(SplitId split, Timestamp latest) {
  Timestamp& known = split == kNoSplit ? latest_unattributed_ : latest_.try_emplace(split, latest).first->second;
  known = std::max(known, latest);
}

Timestamp EventTimeTracker::watermark(std::span<const SplitId> live, Timestamp now) {
  if (!rule_.max_delay) return now;
  if (live.empty()) return Timestamp::min();
  std::map<SplitId, Timestamp> kept;
  Timestamp slowest = Timestamp::max();
  for (const SplitId split : live) {
    kept.insert(latest_.extract(split));
    const auto known = kept.find(split);
    slowest = std::min(slowest, known == kept.end() ? Timestamp::min() : known->second);
  }
  latest_ = std::move(kept);
  if (latest_.empty()) slowest = latest_unattributed_;
  // Only the end of the input may close the global window.
  return std::min(slowest - *rule_.max_delay, Window::global().max_timestamp());
}

void EventTimeTracker::save(Encoder& out) const {
  out.varint(latest_.size());
  for (const auto& [split, latest] : latest_) {
    out.varint(split);
    Coder<Timestamp>::encode(latest, out);
  }
}

void EventTimeTracker::restore(Decoder& in) {
  for (uint64_t count = in.varint(); count > 0; --count) Coder<Timestamp>::decode(in, latest_[in.varint()]);
}

}  // namespace millrace
