#include "support/stored.hpp"

#include "support/files.hpp"

namespace support {

std::shared_ptr<MemoryFiles> stored_job(const std::string& name) {
  auto files = std::make_shared<MemoryFiles>();
  files->overwrite("job/checkpoint", read_file(MILLRACE_SOURCE_DIR "/tests/checkpoint/stored/" + name));
  return files;
}

}  // namespace support
