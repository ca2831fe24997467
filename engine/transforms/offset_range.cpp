#include <millrace/engine/base/error.hpp>
#include <millrace/engine/transforms/offset_range.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace millrace {

OffsetRange OffsetRange::take_front(uint64_t count) {
  const auto cut = static_cast<int64_t>(static_cast<uint64_t>(from) + std::min(count, size()));
  return {std::exchange(from, cut), cut};
}

std::vector<OffsetRange> OffsetRange::split_every(uint64_t count) const {
  if (count == 0) throw Error("cannot split a range into parts of 0 positions");
  if (to == kEndless) throw Error("cannot split an endless range into equal parts");
  std::vector<OffsetRange> parts;
  for (OffsetRange rest = *this; rest.size() > 0;) parts.push_back(rest.take_front(count));
  return parts;
}

OffsetRangeTracker::OffsetRangeTracker(const OffsetRange& range) : range_(range), next_(range.from) {
  if (range.to < range.from) throw Error(fmt::format("the range [{}, {}) ends before it starts", range.from, range.to));
}

void OffsetRangeTracker::refuse(int64_t position) const {
  throw Error(fmt::format("cannot claim {}: claims must increase, and the next in [{}, {}) is {} or later", position,
                          range_.from, range_.to, next_));
}

std::optional<OffsetRange> OffsetRangeTracker::try_split(double fraction) {
  if (!(fraction >= 0)) throw Error(fmt::format("cannot split a range at the fraction {}", fraction));
  OffsetRange rest{next_, range_.to};
  // As in Beam, the last claim counts as a part of the rest.
  const long double kept = std::max(1.0L, (static_cast<long double>(rest.size()) + 1) * fraction) - 1;
  if (kept >= static_cast<long double>(rest.size())) return std::nullopt;
  range_.to = rest.take_front(static_cast<uint64_t>(kept)).to;
  return rest;
}

void OffsetRangeTracker::check_done() const {
  if (next_ >= range_.to) return;
  throw Error(fmt::format("process() returned with [{}, {}) unclaimed; claim until a claim is refused, or resume",
                          next_, range_.to));
}

}  // namespace millrace
