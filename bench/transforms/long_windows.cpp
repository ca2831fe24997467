// A window of an hour, fixed and sliding by a second. The events span two hours, however many they are.

#include "window_rows.hpp"

using namespace std::chrono_literals;

int main(int argc, char** argv) {
  const bench::Arguments arguments(argc, argv);
  bench::Events events = bench::make_events(arguments.events, 100, false);
  for (bench::Event& event : events)
    event.value = event.value * (mr::Duration(2h).count() * bench::kEventsPerMilli) / arguments.events;
  const mr::Create source(events);
  const std::vector<bench::Row> rows{
      {"FixedWindows 1h", bench::count_in(mr::WindowInto(mr::FixedWindows::of(1h))), bench::fixed_loop(1h)},
      {"SlidingWindows 1h by 1s", bench::count_in(mr::WindowInto(mr::SlidingWindows::of(1h).every(1s))),
       bench::sliding_loop(1h, 1s)}};
  for (const bench::Row& row : rows) bench::time_row(row, "100/uniform", events, source, arguments.runs);
}
