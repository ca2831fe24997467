#pragma once

#include <millrace/engine/files/local.hpp>

#include <mutex>

namespace millrace::cloud {

/// One temporary file for the unsent bytes of any number of uploads, made when it is first needed. Thread-safe.
class Overflow {
 public:
  struct Extent {
    uint64_t offset = 0;
    size_t size = 0;
  };

  Extent store(std::string_view bytes);
  /// Appends the extent to `out`.
  void load(Extent extent, std::string& out);
  /// Gives its room on the disk back.
  void release(Extent extent);

 private:
  std::mutex mutex_;
  ScratchFile file_;
};

}  // namespace millrace::cloud
