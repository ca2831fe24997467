#pragma once

#include <millrace/engine/runtime/implementation.hpp>
#include <millrace/engine/sql/order/row_packer.hpp>

namespace millrace::sql::ordering {

/// Turns sorted rows into records of a stamped outlet, on one lane. The rows last until the outlet is flushed.
using SliceWriter = std::function<void(PackedRows, Outlet&)>;

struct SortSpec {
  /// With a partition, a writer gets whole partitions. With a time, which must be the first key, rows come out as the
  /// watermark passes them; otherwise at the end.
  Packing packing;
  /// The rows from `first` up to `end` come out, counted from 0.
  uint64_t first = 0;
  uint64_t end = kNoLimit;
  /// Without it, rows come out as they went in.
  std::function<SliceWriter()> make_writer;
};

/// A sort that keeps equal rows in the order in which they were read. Each step's input becomes sorted runs, which
/// spill when memory is short. Lanes then take slices off all the runs, each under the next ticket.
Implementation sort_rows(SortSpec spec);

/// Passes on the records from `first` up to `end` in the order in which they were read, and is then sated.
Implementation limit_rows(uint64_t first, uint64_t end);

}  // namespace millrace::sql::ordering
