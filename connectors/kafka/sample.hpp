#pragma once

#include <millrace/connectors/kafka/read_options.hpp>

namespace millrace::kafka {

struct Sample {
  /// Without tombstones.
  std::vector<std::string> values;
  /// How many offsets the topics span.
  uint64_t offsets = 0;
};

/// Reads a few thousand messages now, outside any job: the latest of some partitions, and their earliest too if the
/// read starts there. Throws KafkaError.
Sample take_sample(const KafkaReadOptions& options);

}  // namespace millrace::kafka
