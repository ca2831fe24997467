// Sum, Min, Mean, Top, Latest, Sample, Distinct and the sketches.

#include "loops.hpp"

using bench::Checksum;
using bench::Event;
using bench::Events;
using bench::kAsItIs;
using bench::loop_per_key;
using Input = mr::PCollection<Event>;

namespace {

constexpr size_t kKept = 3;

/// Event numbers only rise, so rows for which order matters make values of 20 random bits from them.
int64_t shuffled(int64_t number) { return static_cast<int64_t>(bench::scramble(number) >> 44); }
Input with_shuffled_values(const Input& in) {
  return in | mr::Map([](const Event& event) { return Event{event.key, shuffled(event.value)}; });
}

constexpr auto kFoldValues = [](const auto& pair) { return bench::digest(pair.key, bench::fold(pair.value)); };

/// The largest values so far, largest first.
struct Largest {
  std::array<int64_t, kKept> values{};
  size_t size = 0;

  void add(int64_t value) {
    if (size == kKept && value <= values.back()) return;
    size_t at = size < kKept ? size++ : kKept - 1;
    for (; at > 0 && values[at - 1] < value; --at) values[at] = values[at - 1];
    values[at] = value;
  }
};

struct Reservoir {
  std::array<int64_t, kKept> values{};
  uint64_t seen = 0;

  void add(int64_t value) {
    const uint64_t at = seen < kKept ? seen : (__uint128_t{bench::scramble(value)} * (seen + 1)) >> 64;
    if (at < kKept) values[at] = value;
    ++seen;
  }
};

std::vector<bench::Row> numeric() {
  using Total = mr::KV<int64_t, int64_t>;
  return {
      {"Sum", [](const Input& in, Checksum& sum) { sum.add(in | mr::Sum::per_key()); },
       loop_per_key<int64_t>([](int64_t& total, int64_t value) { total += value; }, kAsItIs)},
      {"Min", [](const Input& in, Checksum& sum) { sum.add(in | mr::Min::per_key()); },
       loop_per_key<int64_t>([](int64_t& least, int64_t value) { least = std::min(least, value); }, kAsItIs,
                             INT64_MAX)},
      {"Mean",
       [](const Input& in, Checksum& sum) {
         sum.add(in | mr::Mean::per_key(),
                 [](const auto& mean) { return bench::digest(mean.key, static_cast<int64_t>(mean.value)); });
       },
       loop_per_key<Total>([](Total& total, int64_t value) { total = {total.key + 1, total.value + value}; },
                           [](const Total& total) {
                             return static_cast<int64_t>(static_cast<double>(total.value) /
                                                         static_cast<double>(total.key));
                           })},
  };
}

std::vector<bench::Row> selections() {
  using Stamped = mr::KV<int64_t, int64_t>;
  return {
      {"Top",
       [](const Input& in, Checksum& sum) {
         sum.add(with_shuffled_values(in) | mr::Top::largest_per_key(kKept), kFoldValues);
       },
       loop_per_key<Largest>([](Largest& top, int64_t value) { top.add(shuffled(value)); },
                             [](const Largest& top) { return bench::fold(std::span(top.values).first(top.size)); })},
      {"Latest", [](const Input& in, Checksum& sum) { sum.add(in | bench::with_event_time() | mr::Latest::per_key()); },
       loop_per_key<Stamped>(
           [](Stamped& latest, int64_t value) { latest = std::max(latest, {bench::millis_of({0, value}), value}); },
           [](const Stamped& latest) { return latest.value; })},
      // Samples are random, so only their sizes are compared.
      {"Sample",
       [](const Input& in, Checksum& sum) {
         sum.add(in | mr::Sample::per_key(kKept),
                 [](const auto& sample) { return bench::digest(sample.key, std::ssize(sample.value)); });
       },
       loop_per_key<Reservoir>(
           [](Reservoir& sample, int64_t value) { sample.add(value); },
           [](const Reservoir& sample) { return static_cast<int64_t>(std::min(sample.seen, kKept)); })},
      {"Distinct",
       [](const Input& in, Checksum& sum) {
         sum.add(in | mr::Keys() | mr::Distinct(), [](int64_t key) { return bench::digest(key, 0); });
       },
       loop_per_key<mr::Unit>([](mr::Unit, int64_t /*value*/) {}, [](mr::Unit) { return 0; })},
  };
}

/// These loops keep the library's own sketches in their tables.
std::vector<bench::Row> sketches() {
  static const std::vector kFractions{0.5, 0.99};
  return {
      {"ApproximateDistinct", [](const Input& in, Checksum& sum) { sum.add(in | mr::ApproximateDistinct::per_key()); },
       loop_per_key<mr::DistinctSketch>([](auto& sketch, int64_t value) { sketch.add_word(value); },
                                        [](const auto& sketch) { return sketch.estimate(); }, mr::DistinctSketch())},
      {"ApproximateQuantiles",
       [](const Input& in, Checksum& sum) {
         sum.add(with_shuffled_values(in) | mr::ApproximateQuantiles::per_key(kFractions), kFoldValues);
       },
       loop_per_key<mr::QuantileSketch>(
           [](auto& sketch, int64_t value) { sketch.add(shuffled(value)); },
           [](const mr::QuantileSketch& sketch) { return bench::fold(sketch.quantiles<int64_t>(kFractions)); },
           mr::QuantileSketch())},
  };
}

}  // namespace

int main(int argc, char** argv) {
  std::vector<bench::Row> rows;
  for (const auto& some : {numeric(), selections(), sketches()}) rows.insert(rows.end(), some.begin(), some.end());
  return bench::time_rows(argc, argv, rows);
}
