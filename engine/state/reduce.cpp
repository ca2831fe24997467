#include <millrace/engine/state/keyed_stage.hpp>
#include <millrace/engine/state/reduce.hpp>
#include <millrace/engine/state/single_pane_group.hpp>

namespace millrace {

namespace {

KeyedLogic choose_logic(const StageContext& context, const Reduction& reduction) {
  const WindowingStrategy& strategy = context.input_windowing();
  KeyedLogic logic{.read_keys = reduction.read_keys,
                   .expiry = [&strategy](const Window& window) { return strategy.expiry(window); }};
  if (!context.input_windows_are_assigned()) logic.assign = strategy.window_fn;
  if (!strategy.fires_once()) throw GraphError("cannot group by " + to_string(strategy));
  logic.make_group = [reduction] { return make_single_pane_group(reduction); };
  if (reduction.shrinks) logic.precombine = reduction.prototype;
  return logic;
}

}  // namespace

Implementation reduce_by_key(Reduction reduction) {
  return {.make_stage =
              [reduction = std::move(reduction)](const StageContext& context) {
                return make_keyed_stage(context, choose_logic(context, reduction));
              },
          .windows = WindowUse::ignores};
}

}  // namespace millrace
