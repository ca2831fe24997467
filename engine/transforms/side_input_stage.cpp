#include <millrace/engine/runtime/status.hpp>
#include <millrace/engine/state/entries.hpp>
#include <millrace/engine/transforms/side_input_stage.hpp>
#include <millrace/engine/transforms/view_store.hpp>

#include <algorithm>
#include <deque>
#include <mutex>
#include <numeric>

namespace millrace::detail {

namespace {

constexpr size_t kChunkRows = 1024;
/// With this much waiting, the main input is throttled.
constexpr size_t kMostWaitingBytes = size_t{32} << 20;

/// The window that an element reads of each side input.
using SideWindows = std::vector<Window>;

/// Waiting elements of one split that read the same side windows.
struct Chunk {
  Ticket ticket;
  SplitId split;
  SideWindows windows;
  ElementBuffer elements;
  Timestamp earliest = Timestamp::max();

  void append(const Batch& batch, Selection rows) {
    elements.append(batch, rows);
    for (size_t i = 0; i < rows.size; ++i) earliest = std::min(earliest, batch.timestamps[rows[i]]);
  }
};

void sort_by_ticket(std::vector<Chunk>& chunks) {
  std::stable_sort(chunks.begin(), chunks.end(), [](const Chunk& a, const Chunk& b) { return a.ticket < b.ticket; });
}

/// What the inlets know of their stage. It changes only in the stage's turn.
struct Shared {
  std::deque<ViewStore> stores;
  bool is_windowed = false;
  Duration allowed_lateness{};
  /// While elements that had waited are being run, new ones queue up behind them.
  bool is_catching_up = false;
  bool is_done = false;

  /// False unless all are ready.
  bool find_views(const SideWindows& windows, std::vector<const ViewContents*>& views) const {
    views.clear();
    for (size_t i = 0; i < stores.size(); ++i) views.push_back(stores[i].find(windows[i]));
    return std::find(views.begin(), views.end(), nullptr) == views.end();
  }
};

class MainInlet final : public DoFnRunner {
 public:
  MainInlet(NodeContext& context, DoFnMaker maker, const ElementType& type, const Shared& shared)
      : DoFnRunner(context, std::move(maker)), type_(type), shared_(shared), windows_(shared.stores.size()) {}

  void end_task() override { open_.clear(); }
  void hand_over(std::vector<Chunk>& chunks) {
    std::move(kept_.begin(), kept_.end(), std::back_inserter(chunks));
    kept_.clear();
  }

  /// Its side inputs must be ready.
  void run_chunk(const Chunk& chunk) {
    shared_.find_views(chunk.windows, views_);
    frame().views = views_.data();
    for (size_t first = 0; first < chunk.elements.size(); first += kChunkRows) {
      DoFnRunner::process(chunk.elements.batch(first, std::min(kChunkRows, chunk.elements.size() - first)));
    }
  }

 private:
  void process(const Batch& batch) override {
    begin(batch);
    for (size_t first = 0, end = 0; first < batch.size; first = end) {
      end = choose_windows(batch, first);
      if (is_late()) {
        reject(batch, first, end);
      } else if (shared_.is_catching_up || !shared_.find_views(windows_, views_)) {
        keep(batch, first, end);
      } else {
        frame().views = views_.data();
        run_rows(first, end);
      }
    }
    context().flush();
  }

  /// Sets the side windows for the row `first`, and returns where the rows that share them end.
  size_t choose_windows(const Batch& batch, size_t first) {
    if (!shared_.is_windowed) return batch.size;
    const Window& main = batch.windows[first];
    for (size_t i = 0; i < windows_.size(); ++i) windows_[i] = shared_.stores[i].window_for(main);
    size_t end = batch.windows.is_uniform() ? batch.size : first + 1;
    while (end < batch.size && batch.windows[end] == main) ++end;
    return end;
  }

  /// Whether one of the side windows may have been freed.
  bool is_late() const {
    const Timestamp limit = context().watermark() - shared_.allowed_lateness;
    return std::any_of(windows_.begin(), windows_.end(),
                       [&](const Window& window) { return window.max_timestamp() < limit; });
  }

  void reject(const Batch& batch, size_t first, size_t end) {
    for (size_t row = first; row < end; ++row) {
      context().reject_late(batch, row,
                            "late: the side input for its window " + to_string(batch.windows[row]) +
                                " had expired, with the watermark at " + to_string(context().watermark()));
    }
    skip_rows(end - first);
  }

  void keep(const Batch& batch, size_t first, size_t end) {
    const auto [open, is_new] = open_.try_emplace(windows_, kept_.size());
    if (is_new) kept_.push_back({context().lane().ticket, context().lane().split, windows_, ElementBuffer(type_)});
    Chunk& chunk = kept_[open->second];
    rows_.resize(end - first);
    std::iota(rows_.begin(), rows_.end(), first);
    const size_t before = chunk.elements.bytes();
    chunk.append(batch, Selection::of(rows_));
    context().add_backlog(chunk.elements.bytes() - before);
    skip_rows(end - first);
  }

  const ElementType& type_;
  const Shared& shared_;
  SideWindows windows_;
  std::vector<const ViewContents*> views_;
  std::vector<uint32_t> rows_;
  std::vector<Chunk> kept_;
  /// The chunks of the task in hand, as indexes into kept_.
  std::map<SideWindows, size_t> open_;
};

class SideInlet final : public Operator {
 public:
  SideInlet(NodeContext& context, ViewStore& store, const Shared& shared)
      : Operator(context), store_(store), shared_(shared) {}

 private:
  void process(const Batch& batch) override {
    if (!shared_.is_done) store_.receive(context(), batch);
  }

  ViewStore& store_;
  const Shared& shared_;
};

class SideInputStage final : public Stage {
 public:
  SideInputStage(const StageContext& context, DoFnMaker maker, const std::vector<ViewStore::Config>& views)
      : context_(context), maker_(std::move(maker)), inlets_(context.lanes()) {
    shared_.allowed_lateness = context.input_windowing().allowed_lateness;
    for (size_t i = 0; i < views.size(); ++i) {
      shared_.stores.emplace_back(context, i + 1, views[i]);
      shared_.is_windowed |= context.input_windowing(i + 1).window_fn.kind() != WindowFn::Kind::global;
    }
  }

  std::unique_ptr<Operator> make_inlet(NodeContext& context, size_t input) override {
    if (input > 0) return std::make_unique<SideInlet>(context, shared_.stores[input - 1], shared_);
    auto inlet = std::make_unique<MainInlet>(context, maker_, context_.input_type(), shared_);
    inlets_[context.lane().index] = inlet.get();
    return inlet;
  }

  void run(Step& step) override {
    if (update_views(step)) wake_waiting();
    const size_t backlog = ready_.size();
    const bool adopted = adopt_kept();
    // It runs more than has just arrived, so it catches up even where its input cannot be throttled.
    if (!ready_.empty() && !step.is_checkpoint()) run_ready(step, ready_.size() - backlog + 1);
    if (adopted || backlog > 0) summarise();
    end_turn(step);
  }

  Timestamp hold() const override { return hold_; }

  Agenda agenda() const override {
    const bool is_loading = std::any_of(shared_.stores.begin(), shared_.stores.end(),
                                        [](const ViewStore& store) { return store.is_loading(); });
    return {.busy = !ready_.empty(), .full = is_loading || !ready_.empty() || bytes_ >= kMostWaitingBytes};
  }

  bool list_splits(std::vector<SplitStatus>& splits) const override {
    context_.list_upstream_splits(splits);
    splits.insert(splits.end(), splits_.begin(), splits_.end());
    return true;
  }

  void report_status(StageStatus& status) const override {
    if (!waiting_.empty()) status.hold_reason = "has elements that wait for a side input";
  }

  void drain() override {
    // If the main input is finite, no later run has any of it.
    if (!context_.is_checkpointed() || context_.output_is_bounded()) return;
    keeps_views_ = true;
    for (ViewStore& store : shared_.stores) store.drain();
  }

  /// The views, and then if any elements wait, one more segment: each chunk's split as a varint, its side windows and
  /// its elements.
  void save(Step& step, SavedState& state) override {
    if (shared_.is_done) return;
    // In a drain, side inputs may outlast the stage's last turn.
    if (keeps_views_) update_views(step);
    for (ViewStore& store : shared_.stores) store.save(state);
    if (ready_.empty() && waiting_.empty()) return;
    if (!saved_chunks_) saved_chunks_ = encode_chunks();
    state.segments.push_back(saved_chunks_);
  }

  void restore(Step& step, const SavedState& state) override {
    Decoder in(state.bytes.view());
    std::span<const SegmentPtr> segments = state.segments;
    for (size_t i = 0; in.remaining() > 0 && i < shared_.stores.size(); ++i) {
      shared_.stores[i].restore(in, segments, step.side_watermark(i));
    }
    if (!segments.empty()) decode_chunks(*segments[0]->read(), step);
    summarise();
    if (!segments.empty()) saved_chunks_ = segments[0];
    end_turn(step);
  }

  StateSignature signature() const override {
    StateSignature signature = signature_of_saved_input(context_);
    for (size_t i = 0; i < shared_.stores.size(); ++i) {
      signature["type of side input " + std::to_string(i + 1)] = to_string(shared_.stores[i].element_coder());
    }
    return signature;
  }

 private:
  bool update_views(const Step& step) {
    bool updated = false;
    for (size_t i = 0; i < shared_.stores.size(); ++i) updated |= shared_.stores[i].update(step.side_watermark(i));
    return updated;
  }

  void end_turn(const Step& step) {
    shared_.is_catching_up = !ready_.empty();
    shared_.is_done = step.watermark() == Timestamp::max() && hold_ == Timestamp::max() && !keeps_views_;
    const Timestamp limit = std::min(step.watermark() - shared_.allowed_lateness, earliest_read_);
    for (ViewStore& store : shared_.stores) store.forget_before(shared_.is_done ? Timestamp::max() : limit);
  }

  SegmentPtr encode_chunks() const {
    std::vector<const Chunk*> waiting;
    for (const auto& [windows, queue] : waiting_) {
      for (const Chunk& chunk : queue) waiting.push_back(&chunk);
    }
    std::stable_sort(waiting.begin(), waiting.end(), [](auto* a, auto* b) { return a->ticket < b->ticket; });
    Encoder out;
    const auto encode = [&](const Chunk& chunk) {
      out.varint(chunk.split);
      for (const Window& window : chunk.windows) write_window(window, out);
      encode_elements(context_.input_type(), chunk.elements.batch(), out);
    };
    std::for_each(ready_.begin(), ready_.end(), encode);
    for (const Chunk* chunk : waiting) encode(*chunk);
    return std::make_shared<const Segment>(std::move(out));
  }

  void decode_chunks(const Encoder& bytes, Step& step) {
    for (Decoder in(bytes.view()); in.remaining() > 0;) {
      Chunk chunk{step.take_ticket(), in.varint(), SideWindows(shared_.stores.size()),
                  ElementBuffer(context_.input_type())};
      for (Window& window : chunk.windows) window = read_window(in);
      decode_elements(context_.input_type(), in,
                      [&](const Batch& batch) { chunk.append(batch, Selection::all(batch.size)); });
      adopt(std::move(chunk));
    }
  }

  void wake_waiting() {
    std::vector<Chunk> woken;
    for (auto at = waiting_.begin(); at != waiting_.end();) {
      if (!shared_.find_views(at->first, views_)) {
        ++at;
        continue;
      }
      std::move(at->second.begin(), at->second.end(), std::back_inserter(woken));
      at = waiting_.erase(at);
    }
    sort_by_ticket(woken);
    std::move(woken.begin(), woken.end(), std::back_inserter(ready_));
  }

  bool adopt_kept() {
    std::vector<Chunk> kept;
    for (MainInlet* inlet : inlets_) inlet->hand_over(kept);
    sort_by_ticket(kept);
    for (Chunk& chunk : kept) adopt(std::move(chunk));
    return !kept.empty();
  }

  void adopt(Chunk chunk) {
    if (shared_.find_views(chunk.windows, views_)) {
      ready_.push_back(std::move(chunk));
    } else {
      add_waiting(std::move(chunk));
    }
  }

  /// Input that trickles in would otherwise cost a chunk for each element.
  void add_waiting(Chunk chunk) {
    std::vector<Chunk>& queue = waiting_[chunk.windows];
    const auto last =
        std::find_if(queue.rbegin(), queue.rend(), [&](const Chunk& c) { return c.split == chunk.split; });
    if (last != queue.rend() && last->elements.size() + chunk.elements.size() <= kChunkRows) {
      last->append(chunk.elements.batch(), Selection::all(chunk.elements.size()));
    } else {
      queue.push_back(std::move(chunk));
    }
  }

  void run_ready(Step& step, size_t at_least) {
    std::mutex mutex;
    size_t taken = 0;
    step.on_lanes(ready_.size() > 1, [&](NodeContext& context) {
      MainInlet& inlet = *inlets_[context.lane().index];
      std::unique_lock lock(mutex);
      while (!ready_.empty() && (taken < at_least || !step.is_over())) {
        const Chunk chunk = std::move(ready_.front());
        ready_.pop_front();
        ++taken;
        const Ticket ticket = step.take_ticket();
        lock.unlock();
        // The bundle must not outlast the hold on its elements.
        Step::run_task(context, ticket, chunk.split, [&] {
          inlet.run_chunk(chunk);
          inlet.end_bundle();
        });
        lock.lock();
      }
    });
  }

  void summarise() {
    saved_chunks_.reset();
    hold_ = earliest_read_ = Timestamp::max();
    bytes_ = 0;
    splits_.clear();
    const auto count = [&](const Chunk& chunk) {
      hold_ = std::min({hold_, chunk.earliest, Window::global().max_timestamp()});
      for (const Window& window : chunk.windows) earliest_read_ = std::min(earliest_read_, window.max_timestamp());
      bytes_ += chunk.elements.bytes();
      if (chunk.split != kNoSplit && (splits_.empty() || splits_.back() != chunk.split)) splits_.push_back(chunk.split);
    };
    std::for_each(ready_.begin(), ready_.end(), count);
    for (const auto& [windows, queue] : waiting_) std::for_each(queue.begin(), queue.end(), count);
  }

  const StageContext& context_;
  DoFnMaker maker_;
  Shared shared_;
  std::vector<MainInlet*> inlets_;
  std::vector<const ViewContents*> views_;
  std::map<SideWindows, std::vector<Chunk>> waiting_;
  std::deque<Chunk> ready_;
  /// Both of those as they were saved, until they change.
  SegmentPtr saved_chunks_;
  /// The job is draining, and a later run will need the views.
  bool keeps_views_ = false;

  /// Of all the chunks, waiting or ready.
  Timestamp hold_ = Timestamp::max();
  Timestamp earliest_read_ = Timestamp::max();
  size_t bytes_ = 0;
  std::vector<SplitId> splits_;
};

}  // namespace

Implementation run_with_side_inputs(ParDoDefinition definition, const std::vector<ViewDefinition>& views) {
  std::vector<ViewStore::Config> configs;
  configs.reserve(views.size());
  const auto sharing = std::make_shared<ViewSharing>();
  sharing->maker = definition.maker;
  for (const ViewDefinition& view : views) {
    sharing->make_contents.push_back(view.make_contents);
    configs.push_back({view.element_type, view.make_contents, view.source.is_bounded(), view.accumulates});
  }
  return {.make_stage =
              [maker = std::move(definition.maker), configs](const StageContext& context) {
                return std::make_unique<SideInputStage>(context, maker, configs);
              },
          .windows = definition.needs_windows ? WindowUse::needs : WindowUse::ignores,
          .passes_windows_on = true,
          .sharing = sharing};
}

}  // namespace millrace::detail
