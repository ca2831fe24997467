#include <millrace/engine/runtime/saved_elements.hpp>

namespace millrace {

namespace {

enum Change : uint8_t { kTimestamp = 1, kWindow = 2, kPane = 4, kAll = 7 };

/// Segments of a log are joined only below this size, which bounds what a pause copies.
constexpr size_t kLargeSegment = size_t{1} << 20;

Timestamp read_time(Decoder& in) { return Timestamp::from_millis(static_cast<int64_t>(in.varint())); }

void write_pane(const PaneInfo& pane, Encoder& out) {
  out.byte(static_cast<uint8_t>(pane.timing));
  out.byte(pane.is_first ? 1 : 0);
  out.byte(pane.is_last ? 1 : 0);
  out.varint(pane.index);
  out.varint(pane.on_time_index);
}

PaneInfo read_pane(Decoder& in) {
  return {.timing = static_cast<PaneInfo::Timing>(in.byte()),
          .is_first = in.byte() != 0,
          .is_last = in.byte() != 0,
          .index = static_cast<int64_t>(in.varint()),
          .on_time_index = static_cast<int64_t>(in.varint())};
}

uint8_t changes_between(const Batch& batch, size_t before, size_t row) {
  return (batch.timestamps[before] != batch.timestamps[row] ? kTimestamp : 0) |
         (batch.windows[before] != batch.windows[row] ? kWindow : 0) |
         (batch.panes[before] != batch.panes[row] ? kPane : 0);
}

/// One value for each row, or for all if none has differed.
template <class T>
class MetaReader {
 public:
  void change(size_t row, const T& value) {
    each_.resize(row, last_);
    last_ = value;
  }
  MetaColumn<T> finish(size_t size) {
    if (each_.empty()) return last_;
    each_.resize(size, last_);
    return MetaColumn<T>::of(each_.data());
  }

 private:
  std::vector<T> each_;
  T last_{};
};

}  // namespace

void encode_elements(const ElementType& type, const Batch& batch, Encoder& out) {
  out.varint(batch.size);
  for (size_t row = 0; row < batch.size; ++row) {
    const uint8_t changes = row == 0 ? uint8_t{kAll} : changes_between(batch, row - 1, row);
    out.byte(changes);
    if ((changes & kTimestamp) != 0) out.varint(batch.timestamps[row].millis());
    if ((changes & kWindow) != 0) {
      out.varint(batch.windows[row].start.millis());
      out.varint(batch.windows[row].end.millis());
    }
    if ((changes & kPane) != 0) write_pane(batch.panes[row], out);
    type.encode(batch, row, out);
  }
}

void decode_elements(const ElementType& type, Decoder& in, FunctionRef<void(const Batch&)> take) {
  const size_t size = in.varint();
  if (size > in.remaining()) Decoder::fail("a saved batch has more elements than bytes");
  const std::unique_ptr<Column> column = type.make_column();
  const void* slots = column->reserve(size);
  StringArena arena;
  MetaReader<Timestamp> timestamps;
  MetaReader<Window> windows;
  MetaReader<PaneInfo> panes;
  for (size_t row = 0; row < size; ++row) {
    const uint8_t changes = in.byte();
    if ((changes & kTimestamp) != 0) timestamps.change(row, read_time(in));
    if ((changes & kWindow) != 0) windows.change(row, Window{read_time(in), read_time(in)});
    if ((changes & kPane) != 0) panes.change(row, read_pane(in));
    column->decode(row, in, arena);
  }
  take({slots, size, timestamps.finish(size), windows.finish(size), panes.finish(size)});
}

StateSignature signature_of_saved_input(const StageContext& context) {
  StateSignature signature = context.input_signature();
  signature["place of window assignment"] = context.input_windows_are_assigned() ? "before it" : "after it";
  return signature;
}

void ElementLog::save(SavedState& state) {
  if (unsaved_.size() > 0) {
    Encoder newest = std::move(unsaved_);
    // Only segments of like size are joined, so a byte is copied a logarithmic number of times.
    while (!segments_.empty() && segments_.back()->size() <= 2 * newest.size() && newest.size() < kLargeSegment) {
      Encoder joined;
      joined.raw(segments_.back()->read()->view());
      joined.raw(newest.view());
      newest = std::move(joined);
      segments_.pop_back();
    }
    segments_.push_back(std::make_shared<const Segment>(std::move(newest)));
  }
  state.bytes.varint(segments_.size());
  state.segments.insert(state.segments.end(), segments_.begin(), segments_.end());
}

void ElementLog::restore(const ElementType& type, Decoder& in, std::span<const SegmentPtr>& segments,
                         FunctionRef<void(const Batch&)> take) {
  const size_t count = in.varint();
  if (count > segments.size()) Decoder::fail("saved elements have more segments than their stage");
  segments_.assign(segments.begin(), segments.begin() + static_cast<ptrdiff_t>(count));
  segments = segments.subspan(count);
  for (const SegmentPtr& segment : segments_) {
    const std::shared_ptr<const Encoder> bytes = segment->read();
    for (Decoder batches(bytes->view()); batches.remaining() > 0;) decode_elements(type, batches, take);
  }
}

}  // namespace millrace
