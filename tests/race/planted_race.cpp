// planted_race racy|sound: two lanes add to one number, without or with a lock. ThreadSanitizer is told of oneTBB's
// hand-offs by hand, and this shows that it still sees a race between the lanes, and none where there is none.

#include <millrace/engine/millrace.hpp>

#include <atomic>
#include <mutex>
#include <string_view>
#include <thread>

int main(int argc, char** argv) {
  const bool racy = argc > 1 && std::string_view(argv[1]) == "racy";
  std::atomic<int> arrived = 0;
  std::atomic<int> added = 0;
  std::mutex mutex;
  int64_t total = 0;
  // Relaxed, so that meeting makes the two overlap without ordering them.
  const auto meet = [](std::atomic<int>& count) {
    count.fetch_add(1, std::memory_order_relaxed);
    while (count.load(std::memory_order_relaxed) < 2) std::this_thread::yield();
  };

  mr::Pipeline p({.threads = 2});
  p | mr::Create({1, 2}) | mr::ParDo([&](int n) {
    meet(arrived);
    {
      std::unique_lock lock(mutex, std::defer_lock);
      if (!racy) lock.lock();
      total += n;
    }
    meet(added);
  });
  p.run().wait_until_finish();
  return racy || total == 3 ? 0 : 1;
}
