#pragma once

#include <millrace/connectors/kafka/cursors.hpp>
#include <millrace/connectors/kafka/fetcher.hpp>
#include <millrace/connectors/kafka/monitor.hpp>

namespace millrace::kafka {

/// Judges which of an endless reader's partitions are known to have nothing more, so that the watermark may leave them
/// out. One thread at a time uses it.
class QuietWatch {
 public:
  /// The brokers have just answered the reader's first questions.
  void start();
  /// `cursor`, which is one of `cursors`, has just given some.
  void note_records(Cursor& cursor, Cursors& cursors);
  void note_survey(const Survey& survey, Cursors& cursors);
  /// For Split::list_parts(). It brings each Cursor::quiet_since up to date.
  void list_parts(const Cursors& cursors, const Fetcher& fetcher, std::vector<SplitStatus>& parts) const;

 private:
  SteadyTime surveyed_at_;
  SteadyTime answered_at_;
  SteadyTime last_record_at_ = std::chrono::steady_clock::now();
};

}  // namespace millrace::kafka
