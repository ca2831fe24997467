// Side inputs, state and timers.

#include <millrace/engine/transforms/deduplicate.hpp>
#include <millrace/engine/transforms/group_into_batches.hpp>
#include <millrace/engine/transforms/side_input.hpp>

#include "loops.hpp"

using bench::Checksum;
using bench::Event;
using bench::Events;
using Input = mr::PCollection<Event>;
using namespace std::chrono_literals;

namespace {

constexpr mr::Duration kHorizon = 10s;
constexpr int64_t kBatchSize = 16;

struct Seen {
  mr::ValueState<int64_t> count;
};
BOOST_DESCRIBE_STRUCT(Seen, (), (count))

bench::Row running_count() {
  return {"Stateful count",
          [](const Input& in, Checksum& sum) {
            sum.add(in | mr::ParDo([](const Event& event, Seen& seen, mr::Output<Event>& out) {
                      const int64_t count = seen.count.read_or(0) + 1;
                      seen.count.write(count);
                      out({event.key, count});
                    }));
          },
          [](const Events& events) {
            bench::Table<int64_t> counts;
            uint64_t checksum = 0;
            for (const Event& event : events) checksum += bench::digest(event.key, ++counts[event.key]);
            return checksum;
          }};
}

/// Every event moves its key's timer. The input is finite, so timers fire at its end, in time order.
struct ReportSilence {
  struct State {
    mr::EventTimer silence;
    BOOST_DESCRIBE_CLASS(State, (), (silence), (), ())
  };

  void process(const Event& /*event*/, mr::Timestamp time, State& state, mr::Output<Event>& /*out*/) const {
    state.silence.set(time + kHorizon);
  }
  void on_timer(const int64_t& key, const mr::FiredTimer& fired, mr::Output<Event>& out) const {
    out({key, fired.time.millis()});
  }
};

bench::Row timers() {
  return {"Timers",
          [](const Input& in, Checksum& sum) { sum.add(in | bench::with_event_time() | mr::ParDo(ReportSilence())); },
          [](const Events& events) {
            bench::Table<int64_t> deadlines;
            for (const Event& event : events) deadlines[event.key] = bench::millis_of(event) + kHorizon.count();
            std::vector<std::pair<int64_t, int64_t>> due(deadlines.begin(), deadlines.end());
            std::sort(due.begin(), due.end(), [](const auto& a, const auto& b) { return a.second < b.second; });
            uint64_t checksum = 0;
            for (const auto& [key, time] : due) checksum += bench::digest(key, time);
            return checksum;
          }};
}

bench::Row deduplicate() {
  return {"Deduplicate",
          [](const Input& in, Checksum& sum) {
            sum.add(in | bench::with_event_time() |
                    mr::Deduplicate::in_event_time(kHorizon).by([](const Event& event) { return event.key; }));
          },
          [](const Events& events) {
            bench::Table<int64_t> forget_at;
            uint64_t checksum = 0;
            for (const Event& event : events) {
              int64_t& until = forget_at[event.key];
              if (bench::millis_of(event) < until) continue;
              until = bench::millis_of(event) + kHorizon.count();
              checksum += bench::digest(event);
            }
            return checksum;
          }};
}

bench::Row batches() {
  return {"GroupIntoBatches",
          [](const Input& in, Checksum& sum) {
            sum.add(in | mr::GroupIntoBatches::of_size(kBatchSize),
                    [](const auto& batch) { return bench::digest(batch.key, bench::fold(batch.value)); });
          },
          [](const Events& events) {
            bench::Table<std::vector<int64_t>> waiting;
            uint64_t checksum = 0;
            const auto flush = [&](int64_t key, std::vector<int64_t>& values) {
              checksum += bench::digest(key, bench::fold(values));
              values.clear();
            };
            for (const Event& event : events) {
              std::vector<int64_t>& values = waiting[event.key];
              values.push_back(event.value);
              if (values.size() == kBatchSize) flush(event.key, values);
            }
            for (auto& [key, values] : waiting) {
              if (!values.empty()) flush(key, values);
            }
            return checksum;
          }};
}

/// Both times include making the map, which has every key.
bench::Row look_up(int64_t keys) {
  const auto table = std::make_shared<Events>(keys);
  for (int64_t key = 0; key < keys; ++key) (*table)[key] = {key, 3 * key};
  return {"Side input look-up",
          [table](const Input& in, Checksum& sum) {
            const auto find = [](const Event& event, const mr::MapView<int64_t, int64_t>& map) {
              return Event{map.at(event.key), event.value};
            };
            sum.add(in | mr::Map(find).with_side_inputs(in.pipeline() | mr::Create(*table) | mr::View::as_map()));
          },
          [table](const Events& events) {
            bench::Table<int64_t> map;
            for (const Event& entry : *table) map.emplace(entry.key, entry.value);
            uint64_t checksum = 0;
            for (const Event& event : events) checksum += bench::digest(map.at(event.key), event.value);
            return checksum;
          }};
}

}  // namespace

int main(int argc, char** argv) {
  return bench::time_rows(argc, argv, {running_count(), timers(), deduplicate(), batches()}, {}, look_up);
}
