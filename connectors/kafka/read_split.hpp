#pragma once

#include <millrace/connectors/kafka/read.hpp>
#include <millrace/engine/runtime/split.hpp>

namespace millrace::kafka {

struct ReadPlan {
  KafkaReadOptions options;
  Shape shape;
  bool is_distributed = false;
};

/// One split, whose parts are the partitions. On a distributed runner it divides them among several.
std::shared_ptr<const Source> make_source(std::shared_ptr<const ReadPlan> plan);

}  // namespace millrace::kafka
