#pragma once

#include <millrace/engine/monitor/screen.hpp>
#include <millrace/engine/sql/catalog/table.hpp>

namespace millrace::cli {

using monitor::Screen;

/// A query's rows on standard output, for people. The job's thread and the one that waits for it both call it.
class Display {
 public:
  Display() = default;
  Display(const Display&) = delete;
  Display& operator=(const Display&) = delete;
  virtual ~Display() = default;

  virtual void add(const Batch& batch) = 0;
  /// Several times a second, and when the job has ended.
  virtual void refresh() {}
  /// The job is done.
  virtual void finish() {}
  /// As a Stage's.
  virtual void save(SavedState& /*state*/) { refresh(); }
  virtual void restore(const SavedState& /*state*/) {}
};

/// An aligned table that grows as rows come, with an `op` column for an updating result.
std::shared_ptr<Display> growing_table(const sql::Result& result, Screen& screen);
/// The rows that an updating result has now, as many as fit, redrawn in place.
std::shared_ptr<Display> live_table(const sql::Result& result, Screen& screen);
/// One column of text, line by line.
std::shared_ptr<Display> plain_lines(Screen& screen);

/// Applies the sink that feeds it.
void send_to(const sql::Result& result, const std::shared_ptr<Display>& display);

}  // namespace millrace::cli
