// CoGroupByKey, Join, Partition and WithKeys.

#include "loops.hpp"

using bench::Checksum;
using bench::Event;
using bench::Events;
using Input = mr::PCollection<Event>;
using Sides = std::array<std::vector<int64_t>, 2>;

namespace {

constexpr auto kParity = [](const Event& event) { return event.value & 1; };
constexpr auto kQuarter = [](const Event& event) { return event.key & 3; };

/// The right side of the join has one row for each key from 0 to this, as a table of details would.
constexpr int64_t kDetails = 100'000;
Events details() {
  Events rows(kDetails);
  for (int64_t key = 0; key < kDetails; ++key) rows[key] = {key, key * 3};
  return rows;
}

std::vector<bench::Row> keyed() {
  return {
      {"CoGroupByKey",
       [](const Input& in, Checksum& sum) {
         const auto sides = in | mr::Partition(2, kParity);
         sum.add(std::tuple(sides[0], sides[1]) | mr::CoGroupByKey(), [](const auto& groups) {
           return bench::digest(groups.key, bench::fold(get<0>(groups.value)) ^ bench::fold(get<1>(groups.value)));
         });
       },
       bench::loop_per_key<Sides>([](Sides& sides, int64_t value) { sides[value & 1].push_back(value); },
                                  [](const Sides& sides) { return bench::fold(sides[0]) ^ bench::fold(sides[1]); })},
      // The loop groups both sides too: it is not told which of them is the small one.
      {"Join",
       [](const Input& in, Checksum& sum) {
         sum.add(std::tuple(in, in.pipeline() | mr::Create(details())) | mr::Join::inner(),
                 [](const auto& row) { return bench::digest(row.key, row.value.key + row.value.value); });
       },
       [](const Events& events) {
         bench::Table<Sides> table;
         for (const Event& event : events) table[event.key][0].push_back(event.value);
         for (const Event& row : details()) table[row.key][1].push_back(row.value);
         uint64_t checksum = 0;
         for (const auto& [key, sides] : table) {
           for (const int64_t left : sides[0]) {
             for (const int64_t right : sides[1]) checksum += bench::digest(key, left + right);
           }
         }
         return checksum;
       }},
  };
}

std::vector<bench::Row> element_wise() {
  return {
      {"Partition",
       [](const Input& in, Checksum& sum) {
         int64_t index = 0;
         for (const Input& part : in | mr::Partition(4, kQuarter)) {
           sum.add(part, [index = index++](const Event& event) { return bench::digest(index, event.value); });
         }
       },
       [](const Events& events) {
         std::array<uint64_t, 4> sums{};
         for (const Event& event : events) sums[kQuarter(event)] += bench::digest(kQuarter(event), event.value);
         return sums[0] + sums[1] + sums[2] + sums[3];
       }},
      {"WithKeys",
       [](const Input& in, Checksum& sum) {
         sum.add(in | mr::WithKeys(kQuarter),
                 [](const auto& pair) { return bench::digest(pair.key, pair.value.value); });
       },
       [](const Events& events) {
         uint64_t checksum = 0;
         for (const Event& event : events) checksum += bench::digest(kQuarter(event), event.value);
         return checksum;
       }},
  };
}

}  // namespace

int main(int argc, char** argv) { return bench::time_rows(argc, argv, keyed(), element_wise()); }
