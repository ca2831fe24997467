#pragma once

#include <millrace/connectors/filesystems/glob.hpp>
#include <millrace/connectors/text/file_source.hpp>
#include <millrace/engine/runtime/split.hpp>

// Splits that read files to their end. They borrow the plan.

namespace millrace {

/// Leaves out those that the plan excludes.
std::vector<std::unique_ptr<Split>> split_files(const ReadPlan& plan, std::vector<MatchedFile> found);
std::unique_ptr<Split> restore_stored_files(const ReadPlan& plan, Decoder& in);

}  // namespace millrace
