#pragma once

#include <millrace/connectors/database/backend.hpp>

namespace millrace::database {

/// The rows at the start of a range. A query that is run again can be shown to start with the same ones.
struct Position {
  uint64_t rows = 0;
  /// The sum of their hashes, which does not depend on their order.
  uint64_t digest = 0;

  void advance(std::string_view row);
  bool operator==(const Position&) const = default;
};

struct Range {
  std::string condition;
  Position position;
  bool is_done = false;
};

/// How far a read has got. Checkpoints and runners keep it as encode() writes it: the members in their order, each
/// list behind its length.
struct Progress {
  /// Other splits have the other ranges, so this one cannot go on in another snapshot.
  bool is_part = false;
  /// The one in which the rows that were read are as they were read.
  Snapshot snapshot;
  /// None until the read has been divided.
  std::vector<Range> ranges;

  void divide(const Division& division);
  void encode(Encoder& out) const;
  static Progress decode(Decoder& in);
};

}  // namespace millrace::database
