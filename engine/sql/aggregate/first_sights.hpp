#pragma once

#include <millrace/engine/sql/exec/flow.hpp>

namespace millrace::sql {

inline constexpr size_t kMostSightFlags = 8;

/// For DISTINCT over endless rows that never go. They have `key_count` keys, a value whose storage is an integer, and 1
/// to kMostSightFlags BOOLEAN flags. It gives such a row when a flag is TRUE for the first time for those keys and that
/// value, with only those flags TRUE. Every combination of keys gets a row, though perhaps one without flags.
///
/// A value costs about 15 bytes, a quarter of what a group for each would.
AnyCollection first_sights(const Flow& input, size_t key_count);

}  // namespace millrace::sql
