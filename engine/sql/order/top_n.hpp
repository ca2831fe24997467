#pragma once

#include <millrace/engine/sql/order/partition_group.hpp>

namespace millrace::sql::ordering {

struct TopSpec : PartitionSpec {
  enum class Emission : uint8_t {
    /// A partition's rows come out once, at its deadline or at the end.
    final,
    /// No row can displace an earlier one, so each comes out at once, and only its place is remembered.
    immediate,
    /// As net changes, with weights.
    changes,
  };

  Emission emission = Emission::changes;
  /// The rows from `first` up to `end` of each partition come out, counted from 0. Only changes have a `first`.
  uint64_t first = 0;
  uint64_t end = 1;
  bool has_number = false;
  /// The input's key, if changes are to be paired by it.
  std::vector<size_t> key;
};

std::unique_ptr<KeyGroup> make_top_group(const TopSpec& spec);

}  // namespace millrace::sql::ordering
