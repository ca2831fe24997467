#pragma once

#include "loops.hpp"

#include <deque>

namespace bench {

inline auto count_in(const mr::WindowInto& windows) {
  return [windows](const mr::PCollection<Event>& in, Checksum& sum) {
    sum.add(in | with_event_time() | windows | mr::Count::per_key(),
            [](const Event& result) { return digest_of_count(result.key, result.value); });
  };
}

/// The loops rely on the events being in time order, which the pipelines do not.
inline auto fixed_loop(mr::Duration size) {
  return [size](const Events& events) {
    uint64_t checksum = 0;
    for (auto event = events.begin(); event != events.end();) {
      const int64_t end = ((millis_of(*event) / size.count()) + 1) * size.count();
      Table<int64_t> counts;
      for (; event != events.end() && millis_of(*event) < end; ++event) ++counts[event->key];
      for (const auto& [key, count] : counts) checksum += digest_of_count(key, count);
    }
    return checksum;
  };
}

/// It adds the counts of the period that enters the window, and subtracts those of the one that leaves.
inline auto sliding_loop(mr::Duration size, mr::Duration period) {
  return [=](const Events& events) {
    uint64_t checksum = 0;
    std::deque<boost::unordered_flat_map<int64_t, int64_t>> periods(size / period);
    Table<int64_t> totals;
    auto event = events.begin();
    for (int64_t end = period.count(); event != events.end() || !totals.empty(); end += period.count()) {
      for (const auto& [key, count] : periods.front()) {
        if ((totals[key] -= count) == 0) totals.erase(key);
      }
      periods.pop_front();
      auto& counts = periods.emplace_back();
      if (event != events.end()) counts.reserve(1000);
      for (; event != events.end() && millis_of(*event) < end; ++event) ++counts[event->key];
      for (const auto& [key, count] : counts) totals[key] += count;
      for (const auto& [key, count] : totals) checksum += digest_of_count(key, count);
    }
    return checksum;
  };
}

}  // namespace bench
