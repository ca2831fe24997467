#include <millrace/connectors/kafka/cursors.hpp>
#include <millrace/connectors/kafka/fetcher.hpp>
#include <millrace/engine/base/wording.hpp>
#include <millrace/engine/options/pipeline_options.hpp>

namespace millrace::kafka {
namespace {

using Place = KafkaPosition::Kind;

KafkaOffsets offsets_of_group(const KafkaReadOptions& options, const Partitions& partitions,
                              const StageContext& stage) {
  const std::string& group = options.start.group;
  const Client member(in_group(options.connection, group), consumer_settings(), stage);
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

}  // namespace

// The format, in varints and sized strings: the cluster's id; then for each partition its topic, number, split id,
// position, end, and wants_earliest.
void Cursors::save(Encoder& out) const {
  out.sized(cluster);
  for (const auto& [partition, cursor] : all) {
    out.sized(partition.topic);
    out.varint(static_cast<uint64_t>(partition.number));
    out.varint(cursor.id);
    out.varint(static_cast<uint64_t>(cursor.position));
    out.varint(static_cast<uint64_t>(cursor.end));
    out.varint(cursor.wants_earliest ? 1 : 0);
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
  }
}

void place_cursors(const KafkaReadOptions& options, const Partitions& partitions, const Client& prober,
                   const StageContext& stage, Cursors& cursors) {
  const Duration timeout = options.connection.timeout();
  if (options.end && options.end->kind == Place::timestamp &&
      options.end->timestamp > Timestamp(std::chrono::system_clock::now()) + std::chrono::minutes(1)) {
    throw KafkaError(fmt::format("cannot read until {}, which is in the future", to_string(options.end->timestamp)));
  }
  // Asked first, so that a record which comes between the questions is not skipped.
  const KafkaOffsets latest = latest_offsets(prober, partitions, timeout);
  const KafkaOffsets earliest = earliest_offsets(prober, partitions, timeout);
  const Place place = options.start.kind;
  const KafkaOffsets starts = place == Place::group ? offsets_of_group(options, partitions, stage)
                                                    : offsets_of(options.start, partitions, prober, timeout);
  const KafkaOffsets ends = options.end ? offsets_of(*options.end, partitions, prober, timeout) : KafkaOffsets();

  for (const KafkaPartition& partition : partitions) {
    Cursor& cursor = cursors.all[partition];
    cursor.id = stage.new_split_id();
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

std::string own_group(const KafkaReadOptions& options, const StageContext& stage) {
  if (!options.group.empty()) return options.group;
  const auto& properties = options.connection.properties();
  const auto stated = properties.find("group.id");
  if (stated != properties.end() && stated->second.reveal() != options.start.group) return stated->second.reveal();
  return "millrace-" + stage.options().job_name;
}

}  // namespace millrace::kafka
