// The element-wise transforms, Reshuffle, GroupByKey and Count.

#include <millrace/engine/transforms/reshuffle.hpp>

#include "loops.hpp"

using bench::Checksum;
using bench::Event;
using bench::Events;
using Input = mr::PCollection<Event>;

namespace {

constexpr auto kConvert = [](const Event& event) { return Event{event.key ^ 5, event.value * 3}; };
constexpr auto kIsWanted = [](const Event& event) { return event.key % 3 == 0; };

template <class Emit>
void repeat(const Event& event, const Emit& emit) {
  for (int64_t copy = 0; copy < (event.key & 3); ++copy) emit(Event{event.key, event.value + copy});
}

template <class Body>
auto loop_over(Body body) {
  return [=](const Events& events) {
    uint64_t checksum = 0;
    for (const Event& event : events) body(event, [&](const Event& result) { checksum += bench::digest(result); });
    return checksum;
  };
}

/// What handing events to any thread takes at the least: they are copied into a queue, and read from there.
uint64_t through_queue(const Events& events) {
  constexpr size_t kBlock = 32768;
  uint64_t checksum = 0;
  Events queue;
  for (size_t first = 0; first < events.size(); first += kBlock) {
    queue.assign(&events[first], &events[first] + std::min(kBlock, events.size() - first));
    for (const Event& event : queue) checksum += bench::digest(event);
  }
  return checksum;
}

std::vector<bench::Row> element_wise() {
  return {
      {"Map", [](const Input& in, Checksum& sum) { sum.add(in | mr::Map(kConvert)); },
       loop_over([](const Event& event, const auto& emit) { emit(kConvert(event)); })},
      {"Filter", [](const Input& in, Checksum& sum) { sum.add(in | mr::Filter(kIsWanted)); },
       loop_over([](const Event& event, const auto& emit) {
         if (kIsWanted(event)) emit(event);
       })},
      {"Map, Filter", [](const Input& in, Checksum& sum) { sum.add(in | mr::Map(kConvert) | mr::Filter(kIsWanted)); },
       loop_over([](const Event& event, const auto& emit) {
         if (const Event converted = kConvert(event); kIsWanted(converted)) emit(converted);
       })},
      {"FlatMap",
       [](const Input& in, Checksum& sum) {
         sum.add(in | mr::FlatMap([](const Event& event, mr::Output<Event>& out) { repeat(event, out); }));
       },
       loop_over([](const Event& event, const auto& emit) { repeat(event, emit); })},
      {"Flatten",
       [](const Input& in, Checksum& sum) { sum.add(std::vector{in, in | mr::Map(kConvert)} | mr::Flatten()); },
       loop_over([](const Event& event, const auto& emit) {
         emit(event);
         emit(kConvert(event));
       })},
      {"Reshuffle", [](const Input& in, Checksum& sum) { sum.add(in | mr::Reshuffle()); }, through_queue},
  };
}

std::vector<bench::Row> groupings() {
  return {
      {"GroupByKey",
       [](const Input& in, Checksum& sum) {
         sum.add(in | mr::GroupByKey(),
                 [](const auto& group) { return bench::digest(group.key, bench::fold(group.value)); });
       },
       bench::loop_per_key<std::vector<int64_t>>([](auto& values, int64_t value) { values.push_back(value); },
                                                 [](const auto& values) { return bench::fold(values); })},
      {"Count", [](const Input& in, Checksum& sum) { sum.add(in | mr::Count::per_key()); },
       bench::loop_per_key<int64_t>([](int64_t& count, int64_t /*value*/) { ++count; }, bench::kAsItIs)},
  };
}

}  // namespace

int main(int argc, char** argv) { return bench::time_rows(argc, argv, groupings(), element_wise()); }
