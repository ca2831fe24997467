// This file is never compiled with ThreadSanitizer, which cannot see into oneTBB's library and would report the
// recycling of its tasks. The hand-offs that matter are announced to it below.

#include <millrace/engine/runtime/lane_pool.hpp>

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <optional>

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" [[gnu::weak]] void __tsan_acquire(void* address);
extern "C" [[gnu::weak]] void __tsan_release(void* address);
// NOLINTEND(bugprone-reserved-identifier)

namespace millrace {

namespace {

class HandOff {
 public:
  void give() {
    if (__tsan_release != nullptr) __tsan_release(this);
  }
  void take() {
    if (__tsan_acquire != nullptr) __tsan_acquire(this);
  }
};

}  // namespace

struct LanePool::Arena {
  explicit Arena(int threads) : arena(threads) {
    // oneTBB starts no more workers than there are cores unless it is asked to.
    if (threads > tbb::info::default_concurrency()) {
      oversubscribe.emplace(tbb::global_control::max_allowed_parallelism, threads);
    }
  }

  std::optional<tbb::global_control> oversubscribe;
  tbb::task_arena arena;
  HandOff fork;
  HandOff join;
};

LanePool::LanePool(int threads) : size_(threads > 0 ? threads : tbb::info::default_concurrency()) {}
LanePool::~LanePool() = default;

void LanePool::run(FunctionRef<void(size_t)> work) {
  if (size_ == 1) {
    work(0);
    return;
  }
  if (!arena_) arena_ = std::make_unique<Arena>(static_cast<int>(size_));
  // User code that waits for oneTBB work of its own must not pick up another lane's.
  const auto isolated = [&work](size_t lane) { tbb::this_task_arena::isolate([&] { work(lane); }); };
  arena_->fork.give();
  arena_->arena.execute([&] {
    tbb::task_group group;
    for (size_t lane = 1; lane < size_; ++lane) {
      group.run([this, &isolated, lane] {
        arena_->fork.take();
        isolated(lane);
        arena_->join.give();
      });
    }
    isolated(0);
    group.wait();
  });
  arena_->join.take();
}

}  // namespace millrace
