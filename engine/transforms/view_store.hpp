#pragma once

#include <millrace/engine/runtime/saved_elements.hpp>
#include <millrace/engine/state/window_table.hpp>
#include <millrace/engine/transforms/side_input.hpp>

#include <map>

namespace millrace::detail {

/// An element of an endless side input: the index of the pane that it came in, and its encoding.
using ViewEntry = KV<int64_t, Bytes>;
/// What one firing of the side input's trigger delivers.
using ViewPane = KV<Unit, Iterable<ViewEntry>>;

/// One side input of one ParDo: its contents by window. Lanes receive() and read at any time outside the stage's turn;
/// the driver's thread calls the rest inside it.
class ViewStore {
 public:
  struct Config {
    ElementTypePtr element_type;
    ViewMaker make_contents;
    bool bounded = true;
    bool accumulates = false;
  };
  /// `input` numbers the side input among all the inputs of the stage.
  ViewStore(const StageContext& context, size_t input, Config config);

  void receive(NodeContext& context, const Batch& batch);
  Window window_for(const Window& main) const { return windowing_.window_fn.side_input_window(main); }
  /// Null if the window is not ready.
  const ViewContents* find(const Window& window) const;
  /// Whether it is finite and still being read.
  bool is_loading() const { return config_.bounded && watermark_ < Timestamp::max(); }

  /// Takes in what has been received. False if no window can have become ready.
  bool update(Timestamp watermark);
  /// Frees the windows whose last instant is before `limit`.
  void forget_before(Timestamp limit);

  /// From now on it keeps all that a later run would need, whose sources go on from where they end.
  void drain() { is_draining_ = true; }
  /// The number of drains so far and of logs, as varints, then each log after its window.
  void save(SavedState& state);
  void restore(Decoder& in, std::span<const SegmentPtr>& segments, Timestamp watermark);
  CoderSpec element_coder() const { return config_.element_type->coder(); }

 private:
  struct Arrival {
    Ticket ticket;
    ElementBuffer elements;
  };

  ViewContents& contents_of(const Window& window);
  void add_elements(const ElementBuffer& elements);
  void add(const Batch& batch);
  void add_pane(const Window& window, const ViewPane& pane);

  Config config_;
  const ElementType& input_type_;
  const WindowingStrategy& windowing_;
  /// Whether the trigger is sure to have fired once the watermark is past the end of a window.
  bool fires_on_time_;
  std::vector<std::vector<Arrival>> arrivals_by_lane_;
  std::map<Window, std::unique_ptr<ViewContents>> windows_;
  std::unique_ptr<const ViewContents> empty_;
  Timestamp watermark_ = Timestamp::min();
  WindowSplitter splitter_;

  /// With checkpoints: all of a finite side input under the global window, or what each window of an endless one holds.
  bool is_checkpointed_;
  std::map<Window, ElementLog> logs_;
  bool is_draining_ = false;
  uint64_t drains_ = 0;
};

}  // namespace millrace::detail
