#pragma once

#include <millrace/connectors/kafka/read.hpp>
#include <millrace/engine/runtime/split.hpp>

namespace millrace::kafka {

struct ReadPlan {
  KafkaReadOptions options;
  Shape shape;
};

/// One split, whose parts are the partitions.
std::shared_ptr<const Source> make_source(std::shared_ptr<const ReadPlan> plan);

}  // namespace millrace::kafka
