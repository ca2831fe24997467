#pragma once

#include "support/collect.hpp"

#include <doctest/doctest.h>

#include <map>
#include <random>

namespace data {

using Pair = mr::KV<std::string, int64_t>;

/// Skewed keys, some too long to be held inline, with values that repeat.
inline std::vector<Pair> pairs(size_t count, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<Pair> all;
  while (all.size() < count) {
    const size_t key = random() % (1 + random() % 40);
    all.push_back({std::string(key, 'k'), static_cast<int64_t>(random() % 200) - 100});
  }
  return all;
}

/// The values of each key, sorted.
inline std::map<std::string, std::vector<int64_t>> grouped(const std::vector<Pair>& all) {
  std::map<std::string, std::vector<int64_t>> groups;
  for (const auto& [key, value] : all) groups[key].push_back(value);
  for (auto& [key, values] : groups) std::sort(values.begin(), values.end());
  return groups;
}

/// What `reduce` makes of each key's sorted values.
template <class Reduce>
auto per_key(const std::vector<Pair>& all, Reduce reduce) {
  std::vector<mr::KV<std::string, decltype(reduce(std::vector<int64_t>()))>> results;
  for (const auto& [key, values] : grouped(all)) results.push_back({key, reduce(values)});
  return results;
}

inline std::vector<int64_t> sorted_values(const std::vector<Pair>& all) {
  std::vector<int64_t> values;
  values.reserve(all.size());
  for (const Pair& pair : all) values.push_back(pair.value);
  std::sort(values.begin(), values.end());
  return values;
}

}  // namespace data
