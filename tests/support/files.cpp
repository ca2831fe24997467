#include "support/files.hpp"

#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <system_error>

namespace support {

namespace fs = std::filesystem;

TempDir::TempDir() {
  std::string name = fs::temp_directory_path() / "millrace-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::system_error(errno, std::generic_category(), name);
  path_ = name;
}

TempDir::~TempDir() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string read_file(const fs::path& path) {
  const std::ifstream in(path, std::ios::binary);
  if (!in) throw std::runtime_error("cannot read " + path.string());
  std::ostringstream contents;
  contents << in.rdbuf();
  return contents.str();
}

void write_file(const fs::path& path, std::string_view contents) {
  std::ofstream out(path, std::ios::binary);
  if (!(out << contents).flush()) throw std::runtime_error("cannot write " + path.string());
}

fs::path shared_data() {
  const char* chosen = std::getenv("MILLRACE_SHARED_DATA");
  return chosen != nullptr ? fs::path(chosen) : fs::path(MILLRACE_SOURCE_DIR) / ".." / "shared" / "data";
}

bool has_shared_data() { return fs::is_directory(shared_data()); }

}  // namespace support
