#pragma once

#include <millrace/engine/base/function_ref.hpp>
#include <millrace/engine/files/local.hpp>

#include <map>
#include <set>
#include <string>

namespace millrace::tail {

/// What inotify says about some folders. It is only ever a hint. Used by one thread at a time.
class Notices {
 public:
  Notices();

  /// Watches these folders and no others. Returns whether one was not watched before.
  bool watch(const std::set<std::string>& directories);
  /// False if a change may come without notice: the kernel is out of watches, or a folder is missing, behind a link or
  /// on a shared file system.
  bool are_complete() const { return are_complete_; }
  /// Readable when there are some to take. Negative if there never will be.
  int descriptor() const { return descriptor_.get(); }
  /// Reports the paths that were written to, and returns whether anything else has happened.
  bool take(FunctionRef<void(const std::string& path)> written);

 private:
  Descriptor descriptor_;
  /// A folder may have several spellings.
  std::multimap<int, std::string> watches_;
  bool are_complete_ = false;
};

}  // namespace millrace::tail
