#pragma once

#include <millrace/connectors/tail/tailed_file.hpp>

namespace millrace::tail {

/// Makes durable what others have written to these files, which may have been renamed or removed since. A file that a
/// power cut left shorter than its saved position would be taken for a new one. Throws IoError if the disk fails.
void sync_files(FileSystem& files, const std::vector<TailedFile::Place>& places);

}  // namespace millrace::tail
