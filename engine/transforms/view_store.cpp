#include <millrace/engine/state/entries.hpp>
#include <millrace/engine/transforms/view_store.hpp>

#include <algorithm>

namespace millrace::detail {

namespace {

constexpr size_t kRowsAtOnce = 1024;
/// Pane indexes start again after a drain, and must still count as later.
constexpr uint64_t kPanesPerDrain = uint64_t{1} << 40;

bool fires_on_time(const Trigger& trigger) {
  const std::vector<Trigger>& children = trigger.children();
  switch (trigger.kind()) {
    case Trigger::Kind::default_trigger:
    case Trigger::Kind::after_watermark:
      return true;
    case Trigger::Kind::repeatedly:
    case Trigger::Kind::after_each:
      return fires_on_time(children.front());
    case Trigger::Kind::after_first:
    case Trigger::Kind::or_finally:
      return std::any_of(children.begin(), children.end(), fires_on_time);
    case Trigger::Kind::after_all:
      return std::all_of(children.begin(), children.end(), fires_on_time);
    default:
      return false;
  }
}

}  // namespace

ViewStore::ViewStore(const StageContext& context, size_t input, Config config)
    : config_(std::move(config)),
      input_type_(context.input_type(input)),
      windowing_(context.input_windowing(input)),
      fires_on_time_(fires_on_time(windowing_.trigger)),
      arrivals_by_lane_(context.lanes()),
      empty_(config_.make_contents()),
      is_checkpointed_(context.is_checkpointed()) {}

void ViewStore::receive(NodeContext& context, const Batch& batch) {
  const Lane& lane = context.lane();
  std::vector<Arrival>& arrivals = arrivals_by_lane_[lane.index];
  if (arrivals.empty() || arrivals.back().ticket != lane.ticket) {
    arrivals.push_back({lane.ticket, ElementBuffer(input_type_)});
  }
  ElementBuffer& elements = arrivals.back().elements;
  const size_t before = elements.bytes();
  elements.append(batch);
  context.add_backlog(elements.bytes() - before);
}

const ViewContents* ViewStore::find(const Window& window) const {
  if (is_loading()) return nullptr;
  if (const auto found = windows_.find(window); found != windows_.end()) return found->second.get();
  return (fires_on_time_ ? window.max_timestamp() : windowing_.expiry(window)) < watermark_ ? empty_.get() : nullptr;
}

bool ViewStore::update(Timestamp watermark) {
  std::vector<Arrival> arrivals;
  for (std::vector<Arrival>& of_lane : arrivals_by_lane_) {
    std::move(of_lane.begin(), of_lane.end(), std::back_inserter(arrivals));
    of_lane.clear();
  }
  std::sort(arrivals.begin(), arrivals.end(), [](const Arrival& a, const Arrival& b) { return a.ticket < b.ticket; });
  for (const Arrival& arrival : arrivals) {
    if (config_.bounded) {
      add_elements(arrival.elements);
      continue;
    }
    const Batch panes = arrival.elements.batch();
    for (size_t row = 0; row < panes.size; ++row) add_pane(panes.windows[row], panes.values<ViewPane>()[row]);
  }
  return std::exchange(watermark_, watermark) < watermark || !arrivals.empty();
}

ViewContents& ViewStore::contents_of(const Window& window) {
  std::unique_ptr<ViewContents>& contents = windows_[window];
  if (!contents) contents = config_.make_contents();
  return *contents;
}

void ViewStore::add_elements(const ElementBuffer& elements) {
  for (size_t first = 0; first < elements.size(); first += kRowsAtOnce) {
    const Batch batch = elements.batch(first, std::min(kRowsAtOnce, elements.size() - first));
    if (is_checkpointed_) logs_[Window::global()].append(*config_.element_type, batch);
    add(batch);
  }
}

void ViewStore::add(const Batch& batch) {
  splitter_.split(batch.windows, Selection::all(batch.size),
                  [&](const Window& window, Selection rows) { contents_of(window).add(batch, rows); });
}

void ViewStore::add_pane(const Window& window, const ViewPane& pane) {
  if (!config_.accumulates) windows_.erase(window);
  const std::unique_ptr<Column> column = config_.element_type->make_column();
  const void* slots = column->reserve(pane.value.size());
  StringArena arena;
  std::vector<PaneInfo> panes;
  for (const ViewEntry& entry : pane.value) {
    Decoder in(entry.value.data);
    column->decode(panes.size(), in, arena);
    panes.push_back({.index = entry.key + static_cast<int64_t>(drains_ * kPanesPerDrain)});
  }
  const Batch batch{
      .slots = slots, .size = panes.size(), .windows = window, .panes = MetaColumn<PaneInfo>::of(panes.data())};
  add(batch);
  // A window that a drain cuts short opens again in the next run, whose elements must wait for it.
  if (!is_checkpointed_ || (is_draining_ && window != Window::global())) return;
  if (!config_.accumulates) logs_.erase(window);
  logs_[window].append(*config_.element_type, batch);
}

void ViewStore::forget_before(Timestamp limit) {
  const auto forget_in = [&](auto& map) {
    while (!map.empty() && map.begin()->first.max_timestamp() < limit) map.erase(map.begin());
  };
  forget_in(windows_);
  if (!is_draining_) forget_in(logs_);
}

void ViewStore::save(SavedState& state) {
  state.bytes.varint(drains_ + (is_draining_ ? 1 : 0));
  state.bytes.varint(logs_.size());
  for (auto& [window, log] : logs_) {
    write_window(window, state.bytes);
    log.save(state);
  }
}

void ViewStore::restore(Decoder& in, std::span<const SegmentPtr>& segments, Timestamp watermark) {
  watermark_ = watermark;
  drains_ = in.varint();
  for (uint64_t count = in.varint(); count > 0; --count) {
    logs_[read_window(in)].restore(*config_.element_type, in, segments, [&](const Batch& batch) { add(batch); });
  }
}

}  // namespace millrace::detail
