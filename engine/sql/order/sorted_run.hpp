#pragma once

#include <millrace/engine/base/function_ref.hpp>
#include <millrace/engine/checkpoint/saved_state.hpp>
#include <millrace/engine/sql/order/packed_row.hpp>

#include <deque>
#include <optional>

namespace millrace::sql::ordering {

/// Some rows of one page, which it keeps in memory. A page is a stored format: where each of its rows starts, in 4
/// bytes and lowest first, then the rows.
struct Piece {
  std::shared_ptr<const Encoder> page;
  size_t first = 0;
  size_t end = 0;

  PackedRow operator[](size_t row) const {
    const char* const bytes = page->view().data();
    return PackedRow(bytes + Key::load<uint32_t>(bytes + (row * sizeof(uint32_t))));
  }
};

/// Rows that come before all that their runs still hold. Any thread may sort it.
struct Slice {
  std::vector<Piece> pieces;
  size_t rows = 0;

  PackedRows sort(RowSorter& sorter) const;
};

/// Rows in the order of their keys, in pages that may lie on disk. They are added at the end and taken from the front.
class SortedRun {
 public:
  void append(PackedRows rows, size_t page_size);
  void write_out(SegmentStore& store);

  size_t size() const { return size_; }
  /// Valid until rows are taken.
  PackedRow operator[](size_t row);
  /// How many rows it has in its first two pages.
  size_t near_rows() const;
  /// Moves up to `most` leading rows to `slice`, for as long as their keys are `wanted`.
  void take(size_t most, FunctionRef<bool(std::string_view)> wanted, Slice& slice);

  /// Varints: the level, the rows taken from the first page, the number of pages, and the rows of each.
  void save(SavedState& state) const;
  static SortedRun restore(Decoder& in, std::span<const SegmentPtr>& segments);

  /// How many merges its rows have been through.
  size_t level = 0;

 private:
  struct Page {
    SegmentPtr segment;
    Piece rest;
  };
  static Piece& load(Page& page);

  std::deque<Page> pages_;
  size_t size_ = 0;
  /// Pages at the end that write_out() has not seen.
  size_t unwritten_ = 0;
};

struct CutRule {
  /// No partition is divided between slices.
  bool keeps_partitions = false;
  /// Only keys before this padded one are taken.
  std::optional<std::string_view> below;
};

/// Takes the next few thousand rows off the runs, or none if there are no more. Of equal keys, those of earlier runs
/// come first.
Slice cut_slice(std::span<SortedRun> runs, const CutRule& rule);

}  // namespace millrace::sql::ordering
