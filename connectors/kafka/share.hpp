#pragma once

#include <millrace/connectors/kafka/cursors.hpp>

namespace millrace::kafka {

/// The partitions that one of `count` readers takes, those that are still to come included. The default is all.
struct Share {
  size_t index = 0;
  size_t count = 1;
  /// A partition falls to a reader by its topic's hash and its number. For these the opposite holds.
  Partitions exceptions;

  bool has(const KafkaPartition& partition) const;
  Partitions of(Partitions all) const;

  void save(Encoder& out) const;
  void restore(Decoder& in);
};

/// From 1 to `workers` shares with about as many records each, for cursors that have just been placed. Unless no
/// partition has ever had a record, each gets one that has, since a share without records holds the watermark back.
std::vector<Share> deal_shares(const Cursors& cursors, size_t workers);

}  // namespace millrace::kafka
