// Counts per key in fixed, sliding and session windows, and under a trigger.

#include "loops.hpp"

#include <deque>

using namespace std::chrono_literals;
using bench::Checksum;
using bench::Event;
using bench::Events;
using Input = mr::PCollection<Event>;

namespace {

/// Tells a count of two from two counts of one.
uint64_t share(int64_t key, int64_t count) { return bench::digest(key, count * count); }

auto count_in(const mr::WindowInto& windows) {
  return [windows](const Input& in, Checksum& sum) {
    sum.add(in | bench::with_event_time() | windows | mr::Count::per_key(),
            [](const Event& result) { return share(result.key, result.value); });
  };
}

/// The loops rely on the events being in time order, which the pipelines do not.
auto fixed_loop(mr::Duration size) {
  return [size](const Events& events) {
    uint64_t checksum = 0;
    for (auto event = events.begin(); event != events.end();) {
      const int64_t end = ((bench::millis_of(*event) / size.count()) + 1) * size.count();
      bench::Table<int64_t> counts;
      for (; event != events.end() && bench::millis_of(*event) < end; ++event) ++counts[event->key];
      for (const auto& [key, count] : counts) checksum += share(key, count);
    }
    return checksum;
  };
}

auto session_loop(mr::Duration gap) {
  return [gap](const Events& events) {
    struct Session {
      int64_t end = 0;
      int64_t count = 0;
    };
    uint64_t checksum = 0;
    bench::Table<Session> sessions;
    for (const Event& event : events) {
      Session& session = sessions[event.key];
      const int64_t time = bench::millis_of(event);
      if (session.count > 0 && time >= session.end) checksum += share(event.key, std::exchange(session.count, 0));
      session.end = time + gap.count();
      ++session.count;
    }
    for (const auto& [key, session] : sessions) checksum += share(key, session.count);
    return checksum;
  };
}

/// It adds the counts of the period that enters the window, and subtracts those of the one that leaves.
auto sliding_loop(mr::Duration size, mr::Duration period) {
  return [=](const Events& events) {
    uint64_t checksum = 0;
    std::deque<boost::unordered_flat_map<int64_t, int64_t>> periods(size / period);
    bench::Table<int64_t> totals;
    auto event = events.begin();
    for (int64_t end = period.count(); event != events.end() || !totals.empty(); end += period.count()) {
      for (const auto& [key, count] : periods.front()) {
        if ((totals[key] -= count) == 0) totals.erase(key);
      }
      periods.pop_front();
      auto& counts = periods.emplace_back();
      if (event != events.end()) counts.reserve(1000);
      for (; event != events.end() && bench::millis_of(*event) < end; ++event) ++counts[event->key];
      for (const auto& [key, count] : counts) totals[key] += count;
      for (const auto& [key, count] : totals) checksum += share(key, count);
    }
    return checksum;
  };
}

std::vector<bench::Row> rows() {
  return {
      {"FixedWindows 1h", count_in(mr::WindowInto(mr::FixedWindows::of(1h))), fixed_loop(1h)},
      {"FixedWindows 10s, lateness",
       count_in(mr::WindowInto(mr::FixedWindows::of(10s)).with_allowed_lateness(1min).discarding_fired_panes()),
       fixed_loop(10s)},
      {"SlidingWindows 10s by 2s", count_in(mr::WindowInto(mr::SlidingWindows::of(10s).every(2s))),
       sliding_loop(10s, 2s)},
      {"Sessions 2s", count_in(mr::WindowInto(mr::Sessions::with_gap(2s))), session_loop(2s)},
  };
}

}  // namespace

int main(int argc, char** argv) {
  // Each key gives thousands of results here, so with many keys the row would time nothing but its output.
  const bench::Row hour{"SlidingWindows 1h by 1s", count_in(mr::WindowInto(mr::SlidingWindows::of(1h).every(1s))),
                        sliding_loop(1h, 1s)};
  if (const bench::Arguments arguments(argc, argv); arguments.wants(hour.name, "100/uniform")) {
    const Events events = bench::make_events(arguments.events, 100, false);
    bench::time_row(hour, "100/uniform", events, mr::Create(events), arguments.runs);
  }
  return bench::time_rows(argc, argv, rows());
}
