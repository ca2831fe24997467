#pragma once

#include <millrace/engine/checkpoint/saved_state.hpp>
#include <millrace/engine/state/keyed_stage.hpp>

#include <span>
#include <vector>

namespace millrace {

/// A keyed stage's clocks when some rows reached it.
struct Arrival {
  /// The input watermark under which they came.
  Timestamp watermark = Timestamp::min();
  /// Processing time in the step before theirs, and in theirs.
  Timestamp before = Timestamp::min();
  Timestamp now = Timestamp::min();

  bool operator==(const Arrival&) const = default;
};

/// The segments of a SavedState, handed out in the order in which they were listed.
class SegmentCursor {
 public:
  explicit SegmentCursor(std::span<const SegmentPtr> segments) : rest_(segments) {}
  std::span<const SegmentPtr> take(size_t count);

 private:
  std::span<const SegmentPtr> rest_;
};

/// Rows of parcels that wait on disk, in order. One task at a time uses it.
class RowLog {
 public:
  using Visit = FunctionRef<void(const Parcel&, Selection, const Arrival&)>;

  RowLog(const KeyedLogic& logic, const ElementType& type, SegmentStore& store)
      : logic_(&logic), type_(&type), store_(&store) {}

  /// It keeps up to `page_size` bytes in memory.
  void append(const Parcel& parcel, Selection rows, const Arrival& arrival, size_t page_size);
  /// Moves those to disk.
  void flush();
  /// Removes the first page and gives its rows, some at a time. It must not be empty.
  void pop_page(Visit visit);

  bool empty() const { return rows_ == 0; }
  /// Roughly the most memory that a key group could need for the rows.
  size_t weight() const;

  /// The number of pages and each one's number of rows, as varints. The pages are listed as segments.
  void save(SavedState& state);
  void restore(Decoder& in, SegmentCursor& segments);

 private:
  struct Page {
    SegmentPtr bytes;
    size_t rows = 0;
  };
  /// What a row shares with the one before it, unless it says otherwise.
  struct Stamp {
    Arrival arrival;
    bool is_partial = false;
    Timestamp timestamp = Timestamp::min();
    Window window;
    PaneInfo pane;
  };
  class Run;

  void write_stamp(const Stamp& stamp);
  static void read_stamp(Decoder& in, Stamp& stamp);
  void add_page(Page page);
  void seal();

  const KeyedLogic* logic_;
  const ElementType* type_;
  SegmentStore* store_;
  /// Those before `first_` have been popped.
  std::vector<Page> pages_;
  size_t first_ = 0;
  size_t sealed_bytes_ = 0;
  size_t rows_ = 0;
  Encoder open_;
  size_t open_rows_ = 0;
  Stamp last_;
};

}  // namespace millrace
