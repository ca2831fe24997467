#pragma once

#include <millrace/engine/base/large_vector.hpp>
#include <millrace/windowing/time.hpp>

#include <cstdint>

namespace millrace {

/// At most one time for each of some dense ids, with the earliest at hand. Timestamp::max() stands for none.
class TimeHeap {
 public:
  struct Entry {
    Timestamp time;
    uint32_t id;
  };

  bool empty() const { return entries_.empty(); }
  Timestamp earliest() const { return entries_.empty() ? Timestamp::max() : entries_.front().time; }
  /// The id of the earliest entry. There must be one.
  uint32_t top() const { return entries_.front().id; }
  /// The earliest time of the other entries.
  Timestamp runner_up() const;
  bool contains(uint32_t id) const { return id < places_.size() && places_[id] != kAbsent; }
  Timestamp time_of(uint32_t id) const { return contains(id) ? entries_[places_[id]].time : Timestamp::max(); }

  void set(uint32_t id, Timestamp time);
  /// As set(), but an entry is not moved to a later time.
  void set_if_earlier(uint32_t id, Timestamp time) {
    if (time < time_of(id) || time == Timestamp::max()) set(id, time);
  }
  void erase(uint32_t id) {
    if (contains(id)) remove_at(places_[id]);
  }
  /// Removes the earliest entry and returns its id.
  uint32_t pop();
  /// Removes the entries before `limit` and appends their ids, in any order. Many cost less each than a few.
  void take_before(Timestamp limit, LargeVector<uint32_t>& ids);

 private:
  static constexpr uint32_t kAbsent = UINT32_MAX;
  static constexpr size_t kChildren = 4;

  size_t count_before(Timestamp limit, size_t place, size_t enough) const;
  void remove_at(size_t place);
  /// Each puts `entry` into the hole at `place`, or as far from it as the order needs.
  void settle(size_t place, Entry entry);
  void sink(size_t place, Entry entry);
  void put(size_t place, Entry entry) {
    entries_[place] = entry;
    places_[entry.id] = static_cast<uint32_t>(place);
  }

  LargeVector<Entry> entries_;
  LargeVector<uint32_t> places_;
};

}  // namespace millrace
