#pragma once

#include <millrace/engine/state/key.hpp>
#include <millrace/engine/state/state_array.hpp>
#include <millrace/engine/transforms/do_fn_runner.hpp>

namespace millrace::detail {

/// Elements of one window, each with the id of its key. Row i of the frame is row rows[i] of `elements`.
struct KeyedRows {
  const Batch* elements = nullptr;
  Selection rows;
  const uint32_t* ids = nullptr;
  /// The State of id 0.
  void* states = nullptr;
  /// Gets the ids whose timers have changed, or whose State is empty, perhaps more than once.
  std::vector<uint32_t>* touched = nullptr;
};

class StatefulInstance : public DoFnInstance {
 public:
  /// The frame has the key's State, the timer, and a batch of one row for the timestamp and the window.
  virtual void on_timer(const DoFnFrame& frame, const Key& key) = 0;
  virtual void on_window_expiration(const DoFnFrame& frame, const Key& key) = 0;
};

/// One lane's stateful DoFn, which the key groups that run on the lane call. Its maker makes StatefulInstances.
class StatefulRunner final : public DoFnRunner {
 public:
  using DoFnRunner::DoFnRunner;

  /// All the rows are in `window`.
  void run_elements(const KeyedRows& keyed, const Window& window);
  /// Calls on_timer(), or without a timer on_window_expiration().
  void run_callback(const Key& key, void* state, const Window& window, Timestamp timestamp, const FiredTimer* timer);

 private:
  void recover(size_t row, bool undone, uint64_t seen) override;

  MetaBuffer<Timestamp> timestamps_;
  MetaBuffer<PaneInfo> panes_;
};

}  // namespace millrace::detail
