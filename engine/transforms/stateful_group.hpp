#pragma once

#include <millrace/engine/state/key_group.hpp>
#include <millrace/engine/transforms/state.hpp>

namespace millrace::detail {

/// What the key groups of one stateful ParDo have in common.
struct StatefulShared {
  StatefulShared(const StatefulDefinition& of, const WindowingStrategy& in) : definition(of), windowing(in) {}

  const StatefulDefinition& definition;
  const WindowingStrategy& windowing;
  /// By lane.
  std::vector<std::unique_ptr<StatefulRunner>> runners;
};

/// A key group that runs a stateful DoFn: elements in read order, then the timers that are due, then the windows that
/// have expired. Each of its tasks is a bundle.
std::unique_ptr<KeyGroup> make_stateful_group(std::shared_ptr<const StatefulShared> shared);

}  // namespace millrace::detail
