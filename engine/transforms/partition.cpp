#include <millrace/engine/transforms/partition.hpp>

#include <fmt/core.h>

namespace millrace::detail {

std::vector<AnyCollection> partition(const AnyCollection& input, int count, RowFunctionMaker maker) {
  GraphBuilder& builder = input.builder();
  if (count < 1) builder.refuse(fmt::format("there must be at least 1 partition, not {}", count));
  std::vector<AnyCollection> parts;
  parts.reserve(count);
  for (int i = 0; i < count; ++i) parts.emplace_back(builder, builder.add_collection(input.node().type, input.id()));
  builder.define(
      {.inputs = {input.id()}, .outputs = ids_of(parts), .implementation = partition_rows(std::move(maker))});
  return parts;
}

void refuse_partition(int64_t index, int count) {
  throw BadRecord(fmt::format("partition {} is not from 0 to {}", index, count - 1));
}

}  // namespace millrace::detail
