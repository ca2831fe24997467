#pragma once

#include <millrace/engine/runtime/outlet.hpp>
#include <millrace/engine/sql/order/over_plan.hpp>
#include <millrace/engine/sql/order/packed_row.hpp>
#include <millrace/engine/sql/order/sliding_frame.hpp>

namespace millrace::sql::ordering {

/// Computes an Over's calls for sorted rows, in time that does not grow with the size of frames. One thread at a time
/// uses it.
class OverEvaluator {
 public:
  /// It borrows `plan`.
  explicit OverEvaluator(const OverPlan& plan);

  /// The calls that follow are about these rows, which must outlive their results. They are one partition, unless their
  /// keys start with partitions.
  void load(PackedRows rows, bool has_partitions);
  /// Throws BadRecord if a row has no result.
  void evaluate(size_t function);
  void evaluate_all();

  /// The plan's cells, then its results.
  Cell* record(size_t row) { return records_.data() + (row * width_); }
  Cell* results(size_t row) { return record(row) + codec_.size(); }
  size_t width() const { return width_; }
  /// The rows after `row` that have its key end here.
  size_t end_of_peers(size_t row) const { return peers_[row].end; }
  /// Gives an aggregator one record, unless the function's FILTER leaves it out.
  void feed(size_t function, Aggregator& aggregator, const Cell* record, uint32_t id, bool takes_back);
  /// For results. It is cleared by load().
  StringArena& arena() { return arena_; }
  /// Adds the input's columns and the results of the rows from `first` on. It flushes nothing.
  void emit(size_t first, Outlet& out);

 private:
  struct Span {
    uint32_t first;
    uint32_t end;
  };

  void rank(size_t function, Span partition);
  void keep_rows(const OverFunction& function);
  void find_frames(const OverFunction& function, Span partition);
  void find_edge(const OverFunction& function, bool is_end, Span partition);
  void shift(size_t function, Span partition);
  void pick(size_t function);
  void aggregate(size_t function);

  const OverPlan& plan_;
  Columns cells_;
  Columns result_columns_;
  RecordCodec codec_;
  size_t width_;
  /// For each function that is an aggregate.
  std::vector<std::optional<SlidingFrame>> sliders_;

  size_t size_ = 0;
  LargeVector<Cell> records_;
  StringArena arena_;
  std::vector<Span> partitions_;
  LargeVector<Span> peers_;
  /// The rows that FILTER or IGNORE NULLS leaves, and how many of them come before each row.
  LargeVector<uint32_t> kept_;
  LargeVector<uint32_t> kept_before_;
  /// In kept rows.
  LargeVector<Span> frames_;
  std::vector<Vector> args_;
  LargeVector<uint32_t> ids_;
};

}  // namespace millrace::sql::ordering
