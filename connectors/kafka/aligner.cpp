#include <millrace/connectors/kafka/aligner.hpp>

namespace millrace::kafka {
namespace {

/// A partition is held back once it has given this many records while this far ahead of the slowest that has a backlog.
/// Holding it discards what was fetched of it, so that must be rare.
constexpr size_t kRecordsAhead = 50'000;
constexpr Duration kDrift = std::chrono::seconds(10);
constexpr size_t kRecordsBetweenAlignments = 5000;

}  // namespace

void Aligner::note_records(Cursor& cursor, size_t count) {
  cursor.read_while_ahead += count;
  unaligned_records_ += count;
}

bool Aligner::is_due() const { return unaligned_records_ >= kRecordsBetweenAlignments; }

void Aligner::align(Cursors& cursors, FunctionRef<void(const KafkaPartition&, Cursor&)> changed) {
  unaligned_records_ = 0;
  Timestamp slowest = Timestamp::max();
  for (const auto& [partition, cursor] : cursors.all) {
    if (cursor.has_backlog()) slowest = std::min(slowest, cursor.event_time.load());
  }
  for (auto& [partition, cursor] : cursors.all) {
    const bool is_ahead = cursor.event_time.load() > slowest + kDrift;
    if (!is_ahead) cursor.read_while_ahead = 0;
    const bool holds = is_ahead && cursor.read_while_ahead >= kRecordsAhead;
    if (std::exchange(cursor.is_held, holds) == holds) continue;
    held_ = holds ? held_ + 1 : held_ - 1;
    changed(partition, cursor);
  }
}

}  // namespace millrace::kafka
