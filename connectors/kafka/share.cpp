#include <millrace/connectors/kafka/share.hpp>

#include <xxhash.h>

#include <algorithm>

namespace millrace::kafka {

bool Share::has(const KafkaPartition& partition) const {
  const uint64_t first = XXH3_64bits(partition.topic.data(), partition.topic.size()) % count;
  return ((first + static_cast<uint64_t>(partition.number)) % count == index) != exceptions.contains(partition);
}

Partitions Share::of(Partitions all) const {
  std::erase_if(all, [&](const KafkaPartition& partition) { return !has(partition); });
  return all;
}

// The format, in varints and sized strings: the index, the count, and the counted exceptions as topic and number.
void Share::save(Encoder& out) const {
  for (const size_t number : {index, count, exceptions.size()}) out.varint(number);
  for (const auto& [topic, number] : exceptions) {
    out.sized(topic);
    out.varint(static_cast<uint64_t>(number));
  }
}

void Share::restore(Decoder& in) {
  index = in.varint();
  count = in.varint();
  if (index >= count) Decoder::fail("a reader's number is past their count");
  for (uint64_t left = in.varint(); left > 0; --left)
    exceptions.insert({std::string(in.sized()), static_cast<int32_t>(in.varint())});
}

std::vector<Share> deal_shares(const Cursors& cursors, size_t workers) {
  std::vector<std::pair<int64_t, KafkaPartition>> by_size;
  size_t used = 0;
  for (const auto& [partition, cursor] : cursors.all) {
    const int64_t size = cursor.end == Cursor::kEndless ? cursor.latest.value_or(0) : cursor.end - cursor.position;
    by_size.emplace_back(size, partition);
    used += size > 0 ? 1 : 0;
  }
  std::stable_sort(by_size.begin(), by_size.end(), [](const auto& a, const auto& b) { return a.first > b.first; });

  std::vector<Share> shares(std::max<size_t>(std::min(workers, used > 0 ? used : by_size.size()), 1));
  for (size_t index = 0; index < shares.size(); ++index) {
    Share& share = shares[index] = {index, shares.size()};
    for (size_t rank = 0; rank < by_size.size(); ++rank) {
      const KafkaPartition& partition = by_size[rank].second;
      if (share.has(partition) != (rank % shares.size() == index)) share.exceptions.insert(partition);
    }
  }
  return shares;
}

}  // namespace millrace::kafka
