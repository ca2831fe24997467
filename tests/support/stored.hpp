#pragma once

#include "support/memory_files.hpp"

namespace support {

/// A file system whose folder "job" has the checkpoint of that name in tests/checkpoint/stored. What a release has
/// stored must open in every later one, so those files are never written again.
std::shared_ptr<MemoryFiles> stored_job(const std::string& name);

}  // namespace support
