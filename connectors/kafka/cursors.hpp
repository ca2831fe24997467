#pragma once

#include <millrace/connectors/kafka/catalog.hpp>
#include <millrace/engine/runtime/stage.hpp>

namespace millrace::kafka {

/// How far a reader has got in one partition.
struct Cursor {
  static constexpr int64_t kEndless = INT64_MAX;

  struct Landmark {
    int64_t offset = 0;
    /// See Haul::digest.
    uint64_t digest = 0;

    bool operator==(const Landmark&) const = default;
  };

  // These are saved.
  SplitId id = kNoSplit;
  /// The offset of the next record, if there is no gap.
  int64_t position = 0;
  int64_t end = kEndless;
  /// It is to start at the earliest record and has not, so what is deleted meanwhile is no loss.
  bool wants_earliest = false;
  /// The last record that was read. Fetching starts there, since only that shows whether the partition is still the
  /// same: librdkafka knows neither topic ids nor leader epochs.
  std::optional<Landmark> last;

  /// The number of the first haul that can hold what was fetched since its fetching last started.
  uint64_t first_haul = 0;
  /// The latest offset that a broker gave.
  std::optional<int64_t> latest;
  /// Its topic has been deleted.
  bool is_gone = false;
  /// It is not being fetched, because it is far ahead of another in event time.
  bool is_held = false;
  size_t read_while_ahead = 0;
  /// Of its last batch, as a transform downstream saw it. Lanes set it after their pass().
  std::atomic<Timestamp> event_time = Timestamp::min();
  mutable std::optional<SteadyTime> quiet_since;
  /// It is not idle before this. Outages aside, it is set at most once between two of its records.
  std::optional<SteadyTime> grace_ends;

  bool is_done() const { return position >= end; }
  bool has_backlog() const { return !is_gone && latest && position < *latest; }
};

struct Cursors {
  /// Offsets mean nothing in another cluster.
  std::string cluster;
  std::map<KafkaPartition, Cursor> all;

  void save(Encoder& out) const;
  void restore(Decoder& in);
};

/// For a job that has no checkpoint: settles where each of these partitions starts and ends. They get no ids.
/// Throws KafkaError.
void place_cursors(const KafkaReadOptions& options, const Partitions& partitions, const Client& prober,
                   const ClientLog& log, Cursors& cursors);

/// For a cursor whose fetch found no such offset, or with `is_replaced` another record than its last. Moves it to the
/// earliest record if it must and may, and throws KafkaError if it must and may not. While the brokers do not answer it
/// is left as it is.
void find_place_again(const KafkaReadOptions& options, const KafkaPartition& partition, bool is_replaced,
                      const Client& prober, Cursor& cursor);

/// The consumer group that shows the job's progress.
std::string own_group(const KafkaReadOptions& options, const StageContext& stage);

}  // namespace millrace::kafka
