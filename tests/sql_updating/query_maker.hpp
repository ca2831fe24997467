#pragma once

#include <random>
#include <string>

namespace support {

/// Makes queries at random, over a table `events(side, a, b, s)` and a table `fixed` of the same columns. Each gives
/// the columns a and b, which are BIGINT, and s, which is VARCHAR, and has one answer whatever the order of the input.
class QueryMaker {
 public:
  explicit QueryMaker(uint64_t seed) : random_(seed) {}

  /// A finite query with such a table's columns, and few values in them.
  std::string rows(size_t count);
  /// With up to `depth` operations on top of each other. It reads `events`.
  std::string query(int depth);

 private:
  size_t below(size_t count) { return random_() % count; }
  /// One of the patterns of this name, with each `{name}` in it replaced by such a piece.
  std::string piece(std::string_view name, int depth);

  std::mt19937_64 random_;
};

}  // namespace support
