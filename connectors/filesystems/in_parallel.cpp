#include <millrace/connectors/filesystems/in_parallel.hpp>
#include <millrace/engine/base/interruption.hpp>

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

namespace millrace {

void in_parallel(size_t count, FunctionRef<void(size_t)> action) {
  constexpr size_t kThreads = 8;
  std::atomic<size_t> next = 0;
  const std::stop_token interruption = InterruptibleScope::token();
  const auto work = [&] {
    const InterruptibleScope scope(interruption);
    try {
      for (size_t index = next++; index < count; index = next++) action(index);
    } catch (...) {
      next = count;
      throw;
    }
  };
  std::vector<std::future<void>> others;
  for (size_t i = 1; i < std::min(count, kThreads); ++i) others.push_back(std::async(std::launch::async, work));
  work();
  for (std::future<void>& other : others) other.get();
}

}  // namespace millrace
