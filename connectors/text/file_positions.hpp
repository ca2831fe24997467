#pragma once

#include <millrace/engine/runtime/saved_split.hpp>

#include <vector>

namespace millrace {

/// Where a split of read_files() is in each of its files, from what it saved. Neither opens a file, and both throw
/// DecodeError for other bytes.
std::vector<InputPosition> stored_file_positions(std::string_view saved);
std::vector<InputPosition> tailed_file_positions(std::string_view saved);

}  // namespace millrace
