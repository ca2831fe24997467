// Counts per key in fixed, sliding and session windows, and under a trigger.

#include "window_rows.hpp"

using namespace std::chrono_literals;
using bench::count_in;
using bench::Event;
using bench::Events;
using bench::fixed_loop;

namespace {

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
      if (session.count > 0 && time >= session.end)
        checksum += bench::digest_of_count(event.key, std::exchange(session.count, 0));
      session.end = time + gap.count();
      ++session.count;
    }
    for (const auto& [key, session] : sessions) checksum += bench::digest_of_count(key, session.count);
    return checksum;
  };
}

constexpr int64_t kPane = 1000;
/// An early pane has at least kPane events, not exactly as many, so only the total of a key's panes is compared.
constexpr auto kShareOfPane = [](const Event& pane) { return static_cast<uint64_t>((pane.key + 1) * pane.value); };

bench::Row triggered() {
  const auto windows = mr::WindowInto(mr::FixedWindows::of(10s))
                           .triggering(mr::AfterWatermark::past_end_of_window().with_early_firings(
                               mr::AfterPane::element_count_at_least(kPane)))
                           .with_allowed_lateness(0s)
                           .discarding_fired_panes();
  return {"Triggered windows 10s",
          [windows](const mr::PCollection<Event>& in, bench::Checksum& sum) {
            sum.add(in | bench::with_event_time() | windows | mr::Count::per_key(), kShareOfPane);
          },
          [](const Events& events) {
            uint64_t checksum = 0;
            for (auto event = events.begin(); event != events.end();) {
              const int64_t end = ((bench::millis_of(*event) / 10'000) + 1) * 10'000;
              bench::Table<int64_t> counts;
              for (; event != events.end() && bench::millis_of(*event) < end; ++event) {
                int64_t& count = counts[event->key];
                if (++count == kPane) checksum += kShareOfPane({event->key, std::exchange(count, 0)});
              }
              for (const auto& [key, count] : counts) checksum += kShareOfPane({key, count});
            }
            return checksum;
          }};
}

std::vector<bench::Row> rows() {
  return {
      {"FixedWindows 10s", count_in(mr::WindowInto(mr::FixedWindows::of(10s))), fixed_loop(10s)},
      {"SlidingWindows 10s by 2s", count_in(mr::WindowInto(mr::SlidingWindows::of(10s).every(2s))),
       bench::sliding_loop(10s, 2s)},
      {"Sessions 2s", count_in(mr::WindowInto(mr::Sessions::with_gap(2s))), session_loop(2s)},
      triggered(),
  };
}

}  // namespace

int main(int argc, char** argv) { return bench::time_rows(argc, argv, rows()); }
