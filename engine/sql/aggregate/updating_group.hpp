#pragma once

#include <millrace/engine/sql/aggregate/group_states.hpp>
#include <millrace/engine/state/key_group.hpp>

namespace millrace::sql {

struct UpdatingGrouping {
  std::shared_ptr<const Grouping> grouping;
  std::shared_ptr<const GroupStates> prototype;
  /// The last call is a COUNT(*) that is not part of the output. A group goes when that is 0.
  bool counts_rows = false;
  std::optional<Duration> time_to_live;
};

/// A GROUP BY that never ends: in each step it takes back the rows of the groups whose results changed, and gives their
/// new ones.
std::unique_ptr<KeyGroup> make_updating_group(const UpdatingGrouping& plan);

}  // namespace millrace::sql
