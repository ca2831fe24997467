#include <millrace/engine/transforms/stateful_runner.hpp>

namespace millrace::detail {

void StatefulRunner::run_elements(const KeyedRows& keyed, const Window& window) {
  state_call.allowed_skew = open_bundle().allowed_skew();
  timestamps_.append(0, keyed.elements->timestamps, keyed.rows);
  panes_.append(0, keyed.elements->panes, keyed.rows);
  frame().keyed = &keyed;
  process({.size = keyed.rows.size, .timestamps = timestamps_.column(), .windows = window, .panes = panes_.column()});
}

void StatefulRunner::recover(size_t row, bool undone, uint64_t seen) {
  const KeyedRows& keyed = *frame().keyed;
  keyed.touched->push_back(keyed.ids[row]);
  context().recover(*keyed.elements, keyed.rows[row], undone && !state_call.changed, seen);
}

void StatefulRunner::run_callback(const Key& key, void* state, const Window& window, Timestamp timestamp,
                                  const FiredTimer* timer) {
  auto& instance = static_cast<StatefulInstance&>(open_bundle());
  const Batch stamp{.size = 1, .timestamps = timestamp, .windows = window};
  DoFnFrame call = frame();
  call.batch = &stamp;
  call.state = state;
  call.timer = timer;
  state_call.timestamp = timestamp;
  state_call.allowed_skew = call.allowed_skew;
  for (Outlet& outlet : context().outputs()) outlet.stamp(timestamp, window, {});
  if (timer != nullptr) {
    instance.on_timer(call, key);
  } else {
    instance.on_window_expiration(call, key);
  }
}

}  // namespace millrace::detail
