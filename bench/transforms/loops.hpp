#pragma once

#include "rows.hpp"

#include <boost/unordered/unordered_flat_map.hpp>

namespace bench {

/// It starts with some room, since a small table that is nearly full is three times as slow.
template <class Value>
struct Table : boost::unordered_flat_map<int64_t, Value> {
  Table() { this->reserve(1000); }
};

/// The loop of a combine per key: `add(accumulator, value)` for each event, then `result(accumulator)` for each key.
template <class Accumulator, class Add, class Result>
auto loop_per_key(Add add, Result result, const Accumulator& initial = {}) {
  return [=](const Events& events) {
    Table<Accumulator> table;
    for (const Event& event : events) add(table.try_emplace(event.key, initial).first->second, event.value);
    uint64_t checksum = 0;
    for (auto& [key, accumulator] : table) checksum += digest(key, result(accumulator));
    return checksum;
  };
}

inline constexpr auto kAsItIs = [](int64_t value) { return value; };

/// Depends on the order of the values.
template <class Range>
int64_t fold(const Range& values) {
  uint64_t folded = 0;
  for (const int64_t value : values) folded = (folded * 31) + value;
  return static_cast<int64_t>(folded);
}

}  // namespace bench
