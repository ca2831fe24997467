#pragma once

#include <boost/describe/class.hpp>

#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

namespace millrace {

/// The positions from `from` up to, and without, `to`.
struct OffsetRange {
  /// As `to`, it makes a range that has no end.
  static constexpr int64_t kEndless = std::numeric_limits<int64_t>::max();

  int64_t from = 0;
  int64_t to = 0;

  uint64_t size() const { return to > from ? static_cast<uint64_t>(to) - static_cast<uint64_t>(from) : 0; }
  /// Takes the first `count` positions away, or all that there are, and returns them.
  OffsetRange take_front(uint64_t count);
  /// Adjoining ranges of `count` positions, of which the last may have fewer.
  std::vector<OffsetRange> split_every(uint64_t count) const;

  /// At most `count` adjoining ranges of about one size.
  std::vector<OffsetRange> split_into(uint64_t count) const {
    return split_every(size() == 0 ? 1 : ((size() - 1) / count) + 1);
  }

  bool operator==(const OffsetRange&) const = default;
};
BOOST_DESCRIBE_STRUCT(OffsetRange, (), (from, to))

/// Tracks the claims on an OffsetRange. A tracker of your own has the same members, is_bounded() being optional, and
/// one thread at a time calls it.
class OffsetRangeTracker {
 public:
  /// Throws Error if the range ends before it starts.
  explicit OffsetRangeTracker(const OffsetRange& range);

  const OffsetRange& restriction() const { return range_; }
  /// Whether a drain lets it run to its end.
  bool is_bounded() const { return range_.to != OffsetRange::kEndless; }

  /// Claims all positions up to this one. Throws Error unless it is past the last, and not before the range.
  bool try_claim(int64_t position) {
    if (position < next_) [[unlikely]]
      refuse(position);
    if (position >= range_.to) {
      next_ = range_.to;
      return false;
    }
    next_ = position + 1;
    return true;
  }
  /// Keeps what is claimed and `fraction` of the rest, and returns what it gives up, if anything.
  std::optional<OffsetRange> try_split(double fraction);
  /// Throws Error if a position is unclaimed.
  void check_done() const;

 private:
  [[noreturn]] void refuse(int64_t position) const;

  OffsetRange range_;
  /// The first position that is not claimed.
  int64_t next_;
};

}  // namespace millrace
