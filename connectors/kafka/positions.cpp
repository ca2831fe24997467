#include <millrace/connectors/kafka/cursors.hpp>
#include <millrace/connectors/kafka/positions.hpp>

#include <fmt/core.h>

namespace millrace::kafka {

std::vector<InputPosition> partition_positions(std::string_view saved) {
  Cursors cursors;
  Decoder in(saved);
  cursors.restore(in);
  std::vector<InputPosition> positions;
  for (const auto& [partition, cursor] : cursors.all) {
    std::string words = fmt::format("partition {}, at offset {}", partition.number, cursor.position);
    if (cursor.end != Cursor::kEndless) words += fmt::format(" of {}", cursor.end);
    positions.push_back({partition.topic, partition.number, cursor.position, std::move(words)});
  }
  return positions;
}

}  // namespace millrace::kafka
