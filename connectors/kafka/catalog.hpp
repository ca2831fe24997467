#pragma once

#include <millrace/connectors/kafka/client.hpp>
#include <millrace/connectors/kafka/read_options.hpp>

#include <set>

// The questions that a reader asks a cluster. Each waits for its answer, and throws KafkaError if there is none.

namespace millrace::kafka {

using Partitions = std::set<KafkaPartition>;

/// At the start of a job, with the checks of Client::count_partitions.
Partitions find_partitions(Client& client, const KafkaTopics& topics);
/// Later on, when a missing topic is no error. It also brings what the client knows of those topics up to date.
Partitions list_partitions(const Client& client, const KafkaTopics& topics, Duration timeout);

KafkaOffsets earliest_offsets(const Client& client, const Partitions& partitions, Duration timeout);
/// When reading only what is committed, these are where the first open transaction began.
KafkaOffsets latest_offsets(const Client& client, const Partitions& partitions, Duration timeout);
/// Of the first record with that timestamp or a later one. A partition that has none is left out.
KafkaOffsets offsets_at(const Client& client, const Partitions& partitions, Timestamp time, Duration timeout);
/// Of the client's group. A partition that has none is left out.
KafkaOffsets committed_offsets(const Client& client, const Partitions& partitions, Duration timeout);
void commit_offsets(const Client& client, const KafkaOffsets& offsets, Duration timeout);

/// Empty for a broker that is too old to have one.
std::string cluster_id(const Client& client);

}  // namespace millrace::kafka
