#include <millrace/connectors/kafka/cursors.hpp>
#include <millrace/connectors/kafka/fetcher.hpp>
#include <millrace/engine/base/metrics.hpp>
#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/options/pipeline_options.hpp>

namespace millrace::kafka {
namespace {

using Place = KafkaPosition::Kind;

KafkaOffsets offsets_of_group(const KafkaReadOptions& options, const Partitions& partitions, const ClientLog& log) {
  const std::string& group = options.start.group;
  const Client member(in_group(options.connection, group), consumer_settings(), log);
  KafkaOffsets offsets = committed_offsets(member, partitions, options.connection.timeout());
  if (offsets.empty() && !partitions.empty() && group != options.group)
    throw KafkaError(fmt::format("the consumer group \"{}\" has no offsets for these topics", printable(group)));
  return offsets;
}

/// Those that it states or that can be looked up. The others are left out.
KafkaOffsets offsets_of(const KafkaPosition& position, const Partitions& partitions, const Client& prober,
                        Duration timeout) {
  if (position.kind == Place::timestamp) return offsets_at(prober, partitions, position.timestamp, timeout);
  for (const auto& [partition, offset] : position.offsets) {
    if (!partitions.contains(partition))
      throw KafkaError(
          fmt::format("an offset is given for {}, which is no partition of these topics", to_string(partition)));
  }
  return position.offsets;
}

void report_loss(const KafkaReadOptions& options, const std::string& news, int64_t lost, int64_t earliest) {
  if (!options.skips_lost_records)
    throw KafkaError(fmt::format("{} (skipping_lost_records() goes on from offset {})", news, earliest));
  log::warn("{}; going on from offset {}", news, earliest);
  static const Counter lost_records("millrace", "lost_records");
  lost_records.inc(lost);
}

}  // namespace

// The format, in varints and sized strings: the cluster's id; then for each partition its topic, number, split id,
// position, end, wants_earliest, and whether it has a last record; if so, that one's offset and digest.
void Cursors::save(Encoder& out) const {
  out.sized(cluster);
  for (const auto& [partition, cursor] : all) {
    out.sized(partition.topic);
    out.varint(static_cast<uint64_t>(partition.number));
    out.varint(cursor.id);
    out.varint(static_cast<uint64_t>(cursor.position));
    out.varint(static_cast<uint64_t>(cursor.end));
    out.varint(cursor.wants_earliest ? 1 : 0);
    out.varint(cursor.last ? 1 : 0);
    if (!cursor.last) continue;
    out.varint(static_cast<uint64_t>(cursor.last->offset));
    out.varint(cursor.last->digest);
  }
}

void Cursors::restore(Decoder& in) {
  cluster = in.sized();
  while (in.remaining() > 0) {
    Cursor& cursor = all[{std::string(in.sized()), static_cast<int32_t>(in.varint())}];
    cursor.id = in.varint();
    cursor.position = static_cast<int64_t>(in.varint());
    cursor.end = static_cast<int64_t>(in.varint());
    cursor.wants_earliest = in.varint() != 0;
    if (in.varint() != 0) cursor.last = Cursor::Landmark{static_cast<int64_t>(in.varint()), in.varint()};
  }
}

void place_cursors(const KafkaReadOptions& options, const Partitions& partitions, const Client& prober,
                   const ClientLog& log, Cursors& cursors) {
  const Duration timeout = options.connection.timeout();
  if (options.end && options.end->kind == Place::timestamp &&
      options.end->timestamp > Timestamp(std::chrono::system_clock::now()) + std::chrono::minutes(1)) {
    throw KafkaError(fmt::format("cannot read until {}, which is in the future", to_string(options.end->timestamp)));
  }
  // Asked first, so that a record which comes between the questions is not skipped.
  const KafkaOffsets latest = latest_offsets(prober, partitions, timeout);
  const KafkaOffsets earliest = earliest_offsets(prober, partitions, timeout);
  const Place place = options.start.kind;
  const KafkaOffsets starts = place == Place::group ? offsets_of_group(options, partitions, log)
                                                    : offsets_of(options.start, partitions, prober, timeout);
  const KafkaOffsets ends = options.end ? offsets_of(*options.end, partitions, prober, timeout) : KafkaOffsets();

  for (const KafkaPartition& partition : partitions) {
    Cursor& cursor = cursors.all[partition];
    cursor.latest = latest.at(partition);
    if (const auto start = starts.find(partition); start != starts.end()) {
      cursor.position = start->second;
    } else {
      cursor.wants_earliest = place != Place::latest && place != Place::timestamp;
      cursor.position = (cursor.wants_earliest ? earliest : latest).at(partition);
    }
    if (options.end) cursor.end = (ends.contains(partition) ? ends : latest).at(partition);
  }
}

void find_place_again(const KafkaReadOptions& options, const KafkaPartition& partition, bool is_replaced,
                      const Client& prober, Cursor& cursor) {
  int64_t earliest = 0;
  int64_t latest = 0;
  try {
    earliest = earliest_offsets(prober, {partition}, options.connection.timeout()).at(partition);
    latest = latest_offsets(prober, {partition}, options.connection.timeout()).at(partition);
  } catch (const KafkaError& error) {
    log::warn("{}; waiting", error.what());
    return;
  }
  if (cursor.last && cursor.last->offset < earliest) cursor.last.reset();
  if (!is_replaced && cursor.position >= earliest && cursor.position <= latest) return;

  const std::string name = to_string(partition);
  if (cursor.wants_earliest) {
    log::warn("{} is read from offset {}: it keeps no earlier records", name, earliest);
  } else if (const int64_t kept = std::min(earliest, cursor.end); cursor.position < kept) {
    report_loss(
        options,
        fmt::format("offsets {} to {} of {} were deleted before they were read", cursor.position, kept - 1, name),
        kept - cursor.position, earliest);
  } else {
    const std::string sign =
        is_replaced ? "has other records before it than were read" : fmt::format("ends at {}", latest);
    report_loss(options,
                fmt::format("{} is to be read from offset {}, but {}: it may have been truncated or made anew", name,
                            cursor.position, sign),
                0, earliest);
    if (options.end) cursor.end = std::min(cursor.end, latest);
  }
  cursor.position = earliest;
  cursor.last.reset();
}

std::string own_group(const KafkaReadOptions& options, const StageContext& stage) {
  if (!options.group.empty()) return options.group;
  const auto& properties = options.connection.properties();
  const auto stated = properties.find("group.id");
  if (stated != properties.end() && stated->second.reveal() != options.start.group) return stated->second.reveal();
  return "millrace-" + stage.options().job_name;
}

}  // namespace millrace::kafka
