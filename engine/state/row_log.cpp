#include <millrace/engine/runtime/element_buffer.hpp>
#include <millrace/engine/state/row_log.hpp>

#include <numeric>

namespace millrace {

namespace {

// A row is a byte of these flags, the parts that they name in this order, and then the element, or the sized key and
// the accumulator. The first row of a page has them all. Times are varints of milliseconds.
enum Differs : uint8_t { kArrival = 1, kTimestamp = 2, kWindow = 4, kPane = 8, kAll = 15 };

constexpr size_t kRowsAtOnce = 1024;
constexpr size_t kBytesPerRow = 64;

void write_time(Timestamp time, Encoder& out) { out.varint(time.millis()); }
Timestamp read_time(Decoder& in) { return Timestamp::from_millis(static_cast<int64_t>(in.varint())); }

}  // namespace

std::span<const SegmentPtr> SegmentCursor::take(size_t count) {
  if (count > rest_.size()) Decoder::fail("a key group has more segments than its stage");
  return std::exchange(rest_, rest_.subspan(count)).first(count);
}

/// Decoded rows that arrived together. Keys borrow from the page.
class RowLog::Run {
 public:
  Run(const KeyedLogic& logic, const ElementType& type) : logic_(logic), column_(type.make_column()) {}

  bool takes(const Stamp& stamp) const {
    return size_ == 0 ||
           (size_ < kRowsAtOnce && stamp.arrival == first_.arrival && stamp.is_partial == first_.is_partial);
  }

  void add(const Stamp& stamp, Decoder& in) {
    if (size_ == 0) first_ = stamp;
    timestamps_.append(size_, stamp.timestamp, Selection::all(1));
    windows_.append(size_, stamp.window, Selection::all(1));
    panes_.append(size_, stamp.pane, Selection::all(1));
    if (stamp.is_partial) {
      if (!logic_.precombine) Decoder::fail("input was saved as accumulators, which this transform does not take");
      if (!partials_) partials_ = logic_.precombine->clone();
      keys_.add(1, [&](size_t /*row*/) { return Key::of(in.sized()); });
      partials_->grow(size_ + 1);
      partials_->decode(static_cast<uint32_t>(size_), in);
    } else {
      column_->reserve(size_ + 1);
      column_->decode(size_, in, arena_);
    }
    ++size_;
  }

  void give(Visit visit) {
    const Batch elements{.slots = column_->slots(0),
                         .size = size_,
                         .timestamps = timestamps_.column(),
                         .windows = windows_.column(),
                         .panes = panes_.column()};
    if (!first_.is_partial) logic_.add_keys(elements, keys_);
    rows_.resize(std::exchange(size_, 0));
    std::iota(rows_.begin(), rows_.end(), 0);
    visit({keys_.span(), elements, first_.is_partial ? partials_.get() : nullptr}, Selection::of(rows_),
          first_.arrival);
    keys_.clear();
    arena_.clear();
  }

 private:
  const KeyedLogic& logic_;
  Stamp first_;
  size_t size_ = 0;
  std::unique_ptr<Column> column_;
  StringArena arena_;
  std::unique_ptr<Accumulators> partials_;
  KeyColumn keys_;
  MetaBuffer<Timestamp> timestamps_;
  MetaBuffer<Window> windows_;
  MetaBuffer<PaneInfo> panes_;
  std::vector<uint32_t> rows_;
};

void RowLog::write_stamp(const Stamp& stamp) {
  const bool same_arrival = stamp.arrival == last_.arrival && stamp.is_partial == last_.is_partial;
  const int differs = open_rows_ == 0
                          ? kAll
                          : (same_arrival ? 0 : kArrival) | (stamp.timestamp == last_.timestamp ? 0 : kTimestamp) |
                                (stamp.window == last_.window ? 0 : kWindow) | (stamp.pane == last_.pane ? 0 : kPane);
  open_.byte(static_cast<uint8_t>(differs));
  if (differs == 0) return;
  last_ = stamp;
  if ((differs & kArrival) != 0) {
    for (const Timestamp time : {stamp.arrival.watermark, stamp.arrival.before, stamp.arrival.now})
      write_time(time, open_);
    open_.byte(stamp.is_partial ? 1 : 0);
  }
  if ((differs & kTimestamp) != 0) write_time(stamp.timestamp, open_);
  if ((differs & kWindow) != 0) write_window(stamp.window, open_);
  if ((differs & kPane) != 0) {
    open_.byte(static_cast<uint8_t>(stamp.pane.timing));
    open_.byte(stamp.pane.is_first ? 1 : 0);
    open_.byte(stamp.pane.is_last ? 1 : 0);
    open_.varint(stamp.pane.index);
    open_.varint(stamp.pane.on_time_index);
  }
}

void RowLog::read_stamp(Decoder& in, Stamp& stamp) {
  const uint8_t differs = in.byte();
  if ((differs & kArrival) != 0) {
    stamp.arrival = {read_time(in), read_time(in), read_time(in)};
    stamp.is_partial = in.byte() != 0;
  }
  if ((differs & kTimestamp) != 0) stamp.timestamp = read_time(in);
  if ((differs & kWindow) != 0) stamp.window = read_window(in);
  if ((differs & kPane) != 0) {
    stamp.pane = {static_cast<PaneInfo::Timing>(in.byte()), in.byte() != 0, in.byte() != 0,
                  static_cast<int64_t>(in.varint()), static_cast<int64_t>(in.varint())};
  }
}

void RowLog::append(const Parcel& parcel, Selection rows, const Arrival& arrival, size_t page_size) {
  const Batch& elements = parcel.elements;
  for (size_t i = 0; i < rows.size; ++i) {
    const size_t row = rows[i];
    write_stamp(
        {arrival, parcel.partials != nullptr, elements.timestamps[row], elements.windows[row], elements.panes[row]});
    if (parcel.partials != nullptr) {
      open_.sized(parcel.keys.keys[row].bytes());
      parcel.partials->encode(static_cast<uint32_t>(row), open_);
    } else {
      type_->encode(elements, row, open_);
    }
    ++open_rows_;
    ++rows_;
    if (open_.size() >= page_size) flush();
  }
}

void RowLog::add_page(Page page) {
  sealed_bytes_ += page.bytes->size();
  pages_.push_back(std::move(page));
}

void RowLog::seal() {
  if (open_rows_ > 0) add_page({std::make_shared<const Segment>(std::move(open_)), std::exchange(open_rows_, 0)});
}

void RowLog::flush() {
  if (open_rows_ == 0) return;
  seal();
  store_->write_out(*pages_.back().bytes);
}

void RowLog::pop_page(Visit visit) {
  if (pages_.empty()) seal();
  const Page page = std::move(pages_[first_++]);
  if (2 * first_ >= pages_.size()) {
    pages_.erase(pages_.begin(), pages_.begin() + static_cast<ptrdiff_t>(std::exchange(first_, 0)));
  }
  sealed_bytes_ -= page.bytes->size();
  rows_ -= page.rows;

  const std::shared_ptr<const Encoder> bytes = page.bytes->read();
  Decoder in(bytes->view());
  Run run(*logic_, *type_);
  Stamp stamp;
  for (size_t row = 0; row < page.rows; ++row) {
    read_stamp(in, stamp);
    if (!run.takes(stamp)) run.give(visit);
    run.add(stamp, in);
  }
  run.give(visit);
}

size_t RowLog::weight() const { return (2 * (sealed_bytes_ + open_.size())) + (rows_ * kBytesPerRow); }

void RowLog::save(SavedState& state) {
  seal();
  state.bytes.varint(pages_.size() - first_);
  for (const Page& page : std::span(pages_).subspan(first_)) {
    state.bytes.varint(page.rows);
    state.segments.push_back(page.bytes);
  }
}

void RowLog::restore(Decoder& in, SegmentCursor& segments) {
  for (const SegmentPtr& bytes : segments.take(in.varint())) {
    add_page({bytes, in.varint()});
    rows_ += pages_.back().rows;
  }
}

}  // namespace millrace
