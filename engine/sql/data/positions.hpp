#pragma once

#include <cstddef>
#include <numeric>
#include <vector>

namespace millrace::sql {

inline std::vector<size_t> all_positions(size_t count) {
  std::vector<size_t> positions(count);
  std::iota(positions.begin(), positions.end(), 0);
  return positions;
}

}  // namespace millrace::sql
