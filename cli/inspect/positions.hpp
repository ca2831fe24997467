#pragma once

#include <millrace/engine/checkpoint/manifest.hpp>
#include <millrace/engine/runtime/saved_split.hpp>

namespace millrace::cli {

/// None unless it is a source that has splits left. Throws Error if its state is damaged.
std::vector<InputPosition> positions_of(const SavedNode& node);

}  // namespace millrace::cli
