#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace support {

/// A fresh folder, removed with everything in it on destruction.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  const std::filesystem::path& path() const { return path_; }
  std::string operator/(std::string_view name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

std::string read_file(const std::filesystem::path& path);
void write_file(const std::filesystem::path& path, std::string_view contents);

/// Outside test data, which a clone may lack: TEST_CASE("..." * doctest::skip(!support::has_shared_data())).
/// The folder is $MILLRACE_SHARED_DATA, else ../shared/data beside the checkout.
std::filesystem::path shared_data();
bool has_shared_data();

}  // namespace support
