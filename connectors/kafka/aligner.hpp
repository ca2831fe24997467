#pragma once

#include <millrace/connectors/kafka/cursors.hpp>

namespace millrace::kafka {

/// Keeps an endless reader's partitions together in event time, so that windows close during a backfill. The slowest is
/// never held. One thread at a time uses it.
class Aligner {
 public:
  void note_records(Cursor& cursor, size_t count);
  /// Whether so much has been read that it is time for align().
  bool is_due() const;
  bool holds_any() const { return held_ > 0; }
  /// Sets each Cursor::is_held, and passes those on for which it has changed.
  void align(Cursors& cursors, FunctionRef<void(const KafkaPartition&, Cursor&)> changed);

 private:
  size_t held_ = 0;
  size_t unaligned_records_ = 0;
};

}  // namespace millrace::kafka
