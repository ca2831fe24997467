// Side inputs, state and timers.

#include <millrace/engine/transforms/deduplicate.hpp>
#include <millrace/engine/transforms/side_input.hpp>

#include "rows.hpp"

#include <boost/unordered/unordered_flat_map.hpp>

using bench::Event;
using bench::Events;
using namespace std::chrono_literals;

namespace {

struct Total {
  mr::ValueState<int64_t> sum;
};
BOOST_DESCRIBE_STRUCT(Total, (), (sum))

bench::Row running_sum() {
  return {"Stateful running sum",
          [](const mr::PCollection<Event>& events, bench::Checksum& checksum) {
            checksum.add(events | mr::ParDo([](const Event& event, Total& total, mr::Output<Event>& out) {
                           const int64_t sum = total.sum.read_or(0) + event.value;
                           total.sum.write(sum);
                           out({event.key, sum});
                         }));
          },
          [](const Events& events) {
            boost::unordered_flat_map<int64_t, int64_t> sums;
            uint64_t checksum = 0;
            for (const Event& event : events) checksum += bench::digest(event.key, sums[event.key] += event.value);
            return checksum;
          }};
}

bench::Row deduplicate() {
  return {"Deduplicate",
          [](const mr::PCollection<Event>& events, bench::Checksum& checksum) {
            checksum.add(events | bench::with_event_time() |
                         mr::Deduplicate::in_event_time(1h).by([](const Event& event) { return event.key; }));
          },
          [](const Events& events) {
            boost::unordered_flat_map<int64_t, int64_t> forget_at;
            uint64_t checksum = 0;
            for (const Event& event : events) {
              int64_t& until = forget_at[event.key];
              if (bench::millis_of(event) < until) continue;
              until = bench::millis_of(event) + mr::Duration(1h).count();
              checksum += bench::digest(event);
            }
            return checksum;
          }};
}

bench::Row map_side_input() {
  Events table;
  for (int64_t key = 0; key < 100'000; ++key) table.push_back({key, 3 * key});
  return {"Map side input",
          [table](const mr::PCollection<Event>& events, bench::Checksum& checksum) {
            const auto look_up = [](const Event& event, const mr::MapView<int64_t, int64_t>& map) {
              return Event{map.at(event.key), event.value};
            };
            checksum.add(events |
                         mr::Map(look_up).with_side_inputs(events.pipeline() | mr::Create(table) | mr::View::as_map()));
          },
          [table](const Events& events) {
            boost::unordered_flat_map<int64_t, int64_t> map;
            for (const Event& entry : table) map.emplace(entry.key, entry.value);
            uint64_t checksum = 0;
            for (const Event& event : events) checksum += bench::digest(map.at(event.key), event.value);
            return checksum;
          }};
}

}  // namespace

int main(int argc, char** argv) {
  return bench::time_rows(argc, argv, {running_sum(), deduplicate()}, {map_side_input()});
}
