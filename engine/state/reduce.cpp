#include <millrace/engine/state/counted.hpp>
#include <millrace/engine/state/keyed_stage.hpp>
#include <millrace/engine/state/reduce.hpp>
#include <millrace/engine/state/single_pane_group.hpp>
#include <millrace/engine/state/sliding_group.hpp>
#include <millrace/engine/state/triggered_group.hpp>

namespace millrace {

namespace {

/// A finished trigger makes its window reject elements, which must then still be whole.
bool takes_elements_until_expiry(const WindowingStrategy& strategy) {
  return !strategy.trigger.may_finish() ||
         (strategy.trigger.kind() == Trigger::Kind::after_watermark && strategy.allowed_lateness == Duration(0));
}

KeyedLogic choose_logic(const StageContext& context, const Reduction& reduction) {
  const WindowingStrategy& strategy = context.input_windowing();
  KeyedLogic logic{.read_keys = reduction.read_keys,
                   .expiry = [&strategy](const Window& window) { return strategy.expiry(window); }};
  logic.signature["key and accumulator type"] = to_string(reduction.prototype->coder());
  if (!context.input_windows_are_assigned()) logic.assign = strategy.window_fn;
  const WindowFn& fn = strategy.window_fn;
  const bool fast = !context.experiments().no_fast_paths;
  const bool may_combine = fast && reduction.shrinks && strategy.timestamp_combiner == TimestampCombiner::end_of_window;
  // Where the moment at which an element arrives makes no difference, lanes may keep it for a while.
  const bool precombines = may_combine && strategy.has_single_panes() &&
                           (!strategy.needs_merging() || fn.kind() == WindowFn::Kind::sessions);
  if (precombines) logic.precombine = reduction.prototype;
  logic.precombines_sessions = precombines && strategy.needs_merging();

  if (!fast || !strategy.fires_once()) {
    const auto machine = std::make_shared<const PaneMachine>(strategy);
    logic.signature["layout"] = "panes";
    // Triggers are asked once a step, so they cannot tell that a step's elements were combined.
    if (may_combine && !strategy.needs_merging() && takes_elements_until_expiry(strategy)) {
      logic.precombine = std::make_shared<CountedAccumulators>(*reduction.prototype);
      logic.combines_per_step = true;
    }
    logic.make_group = [machine, reduction] { return make_triggered_group(machine, reduction); };
  } else if (precombines && logic.assign && fn.kind() == WindowFn::Kind::sliding && !fn.assigns_one_window()) {
    logic.assign = fn.slices();
    logic.sliced = fn;
    logic.expiry = [&fn](const Window& slice) { return fn.side_input_window(slice).max_timestamp(); };
    logic.signature["layout"] = "slices";
    logic.make_group = [&fn, reduction] { return make_sliding_group(fn, reduction); };
  } else {
    logic.signature["layout"] = "tables";
    logic.make_group = [reduction] { return make_single_pane_group(reduction); };
  }
  return logic;
}

}  // namespace

Implementation reduce_by_key(Reduction reduction) {
  KeyedSharing keyed;
  keyed.read_keys = reduction.read_keys;
  keyed.make_logic = [reduction](const StageContext& context) { return choose_logic(context, reduction); };
  keyed.reduction = std::move(reduction);
  Implementation implementation = run_by_key(std::move(keyed));
  implementation.windows = WindowUse::ignores;
  return implementation;
}

}  // namespace millrace
