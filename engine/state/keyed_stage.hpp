#pragma once

#include <millrace/engine/runtime/implementation.hpp>
#include <millrace/engine/runtime/sharing.hpp>
#include <millrace/engine/state/key_group.hpp>
#include <millrace/windowing/strategy.hpp>

#include <functional>
#include <optional>

namespace millrace {

/// Appends the key of each row. Without a reader all have one key, Unit.
void add_keys(const KeyReader& read_keys, const Batch& batch, KeyColumn& keys);

/// What tells one keyed stage from another.
struct KeyedLogic {
  /// Null if all elements have one key, Unit.
  KeyReader read_keys = nullptr;
  std::function<std::unique_ptr<KeyGroup>()> make_group;
  /// What the groups' saved entries depend on, besides the windowing.
  StateSignature signature;
  /// An element is rejected as late if the watermark is past this time of its window.
  std::function<Timestamp(const Window&)> expiry;
  /// For input whose windows are not assigned yet: gives the windows that the groups see.
  std::optional<WindowFn> assign;
  /// If set, `assign` gives the slices of these sliding windows, and `expiry` is that of a slice's first window. An
  /// element is rejected for each of its windows that has ended, and goes on to the groups if any has not.
  std::optional<WindowFn> sliced;
  /// If set, lanes combine elements into such accumulators for as long as that pays. A window's reach its key groups
  /// before the watermark that is past its end, and need not come sooner.
  std::shared_ptr<const Accumulators> precombine;
  /// The windows are those of sessions, so lanes also combine elements whose windows overlap.
  bool precombines_sessions = false;
  /// The groups report every step's effects, so lanes combine only within a step.
  bool combines_per_step = false;
  /// A drain does not end the global window for the groups, and a later run goes on from their state.
  bool outlives_drain = false;
  /// If set, called for each lane when the job ends, however it ends.
  std::function<void(size_t lane)> teardown;

  void add_keys(const Batch& batch, KeyColumn& keys) const { millrace::add_keys(read_keys, batch, keys); }
};

/// How workers share a keyed stage.
struct KeyedSharing final : Sharing {
  /// As in the logic.
  KeyReader read_keys = nullptr;
  std::function<KeyedLogic(const StageContext&)> make_logic;
  /// Set if the stage does nothing else.
  std::optional<Reduction> reduction;
  /// Groups only count timers from the watermark that elements arrive under. Where that is not known, the elements'
  /// timestamps stand in for it.
  bool sets_relative_timers = false;
};

/// The stage under all keyed state. Its inlets reject late elements and sort the others by key group. In its turn each
/// group takes its share in read order, then fires, as one task. When memory is short, groups move to disk, and take
/// their input later and in turns.
Implementation run_by_key(KeyedSharing keyed);
Implementation run_by_key(KeyReader read_keys, std::function<KeyedLogic(const StageContext&)> make_logic);
Implementation run_by_key(const KeyedLogic& logic);

}  // namespace millrace
