#pragma once

#include <millrace/engine/base/function_ref.hpp>

#include <cstddef>
#include <memory>

namespace millrace {

/// A job's own TBB arena. It starts no thread until it is first used.
class LanePool {
 public:
  /// 0 means as many as this process has cores to use.
  explicit LanePool(int threads);
  ~LanePool();

  size_t size() const { return size_; }
  /// Calls `work` once with each index below size(), in parallel, and returns when all have. It must not throw.
  void run(FunctionRef<void(size_t)> work);

 private:
  struct Arena;
  size_t size_;
  std::unique_ptr<Arena> arena_;
};

}  // namespace millrace
