#include <millrace/engine/state/time_heap.hpp>

#include <algorithm>

namespace millrace {

Timestamp TimeHeap::runner_up() const {
  Timestamp time = Timestamp::max();
  for (size_t place = 1; place <= kChildren && place < entries_.size(); ++place)
    time = std::min(time, entries_[place].time);
  return time;
}

void TimeHeap::set(uint32_t id, Timestamp time) {
  if (time == Timestamp::max()) {
    erase(id);
  } else if (contains(id)) {
    settle(places_[id], {time, id});
  } else {
    while (places_.size() <= id) places_.push_back(kAbsent);
    entries_.emplace_back();
    settle(entries_.size() - 1, {time, id});
  }
}

uint32_t TimeHeap::pop() {
  const uint32_t id = entries_.front().id;
  remove_at(0);
  return id;
}

void TimeHeap::take_before(Timestamp limit, LargeVector<uint32_t>& ids) {
  // Past this many, one pass over all entries costs less than taking each from the top.
  const size_t many = (entries_.size() / 16) + 4;
  if (count_before(limit, 0, many) < many) {
    while (earliest() < limit) ids.push_back(pop());
    return;
  }
  size_t kept = 0;
  for (const Entry entry : entries_) {
    if (entry.time < limit) {
      ids.push_back(entry.id);
      places_[entry.id] = kAbsent;
    } else {
      put(kept++, entry);
    }
  }
  entries_.resize(kept);
  for (size_t place = (kept + kChildren - 1) / kChildren; place-- > 0;) sink(place, entries_[place]);
}

size_t TimeHeap::count_before(Timestamp limit, size_t place, size_t enough) const {
  if (place >= entries_.size() || entries_[place].time >= limit) return 0;
  size_t count = 1;
  for (size_t child = 1; child <= kChildren && count < enough; ++child) {
    count += count_before(limit, (place * kChildren) + child, enough - count);
  }
  return count;
}

void TimeHeap::remove_at(size_t place) {
  places_[entries_[place].id] = kAbsent;
  const Entry last = entries_.back();
  entries_.pop_back();
  if (place < entries_.size()) settle(place, last);
}

void TimeHeap::settle(size_t place, Entry entry) {
  while (place > 0) {
    const size_t parent = (place - 1) / kChildren;
    if (entries_[parent].time <= entry.time) break;
    put(place, entries_[parent]);
    place = parent;
  }
  sink(place, entry);
}

void TimeHeap::sink(size_t place, Entry entry) {
  for (size_t first = 0; (first = (place * kChildren) + 1) < entries_.size();) {
    size_t least = first;
    for (size_t child = first + 1, end = std::min(first + kChildren, entries_.size()); child < end; ++child) {
      least = entries_[child].time < entries_[least].time ? child : least;
    }
    if (entry.time <= entries_[least].time) break;
    put(place, entries_[least]);
    place = least;
  }
  put(place, entry);
}

}  // namespace millrace
