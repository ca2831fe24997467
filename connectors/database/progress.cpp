#include <millrace/connectors/database/progress.hpp>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace millrace::database {

void Position::advance(std::string_view row) {
  ++rows;
  digest += XXH3_64bits(row.data(), row.size());
}

void Progress::divide(const Division& division) {
  for (const std::string& condition : division.ranges) ranges.push_back({condition});
}

void Progress::encode(Encoder& out) const {
  out.byte(is_part ? 1 : 0);
  out.varint(snapshot.ids.size());
  for (const std::string& id : snapshot.ids) out.sized(id);
  out.sized(snapshot.contents);
  out.varint(ranges.size());
  for (const Range& range : ranges) {
    out.sized(range.condition);
    out.varint(range.position.rows);
    out.big_endian64(range.position.digest);
    out.byte(range.is_done ? 1 : 0);
  }
}

Progress Progress::decode(Decoder& in) {
  Progress progress{.is_part = in.byte() != 0};
  for (uint64_t left = in.varint(); left > 0; --left) progress.snapshot.ids.emplace_back(in.sized());
  progress.snapshot.contents = in.sized();
  for (uint64_t left = in.varint(); left > 0; --left)
    progress.ranges.push_back({std::string(in.sized()), {in.varint(), in.big_endian64()}, in.byte() != 0});
  return progress;
}

}  // namespace millrace::database
