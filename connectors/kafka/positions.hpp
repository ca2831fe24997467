#pragma once

#include <millrace/engine/runtime/saved_split.hpp>

#include <vector>

namespace millrace::kafka {

/// Where a reader is in each partition, from what its split saved. Throws DecodeError.
std::vector<InputPosition> partition_positions(std::string_view saved);

}  // namespace millrace::kafka
