#pragma once

#include <millrace/engine/testing/testing.hpp>

#include <condition_variable>
#include <mutex>
#include <stdexcept>

inline mr::Timestamp at(mr::Duration since_1970) { return mr::Timestamp() + since_1970; }

/// A count that threads raise and wait for.
class Tally {
 public:
  int64_t add() {
    const std::lock_guard lock(mutex_);
    raised_.notify_all();
    return ++count_;
  }
  int64_t count() const {
    const std::lock_guard lock(mutex_);
    return count_;
  }
  /// Throws rather than hang.
  void await(int64_t count) const {
    std::unique_lock lock(mutex_);
    if (!raised_.wait_for(lock, std::chrono::minutes(1), [&] { return count_ >= count; })) {
      throw std::runtime_error("the count never reached " + std::to_string(count));
    }
  }
  /// Returns only once `count` threads are in here together.
  void meet(int64_t count) {
    add();
    await(count);
  }

 private:
  mutable std::mutex mutex_;
  mutable std::condition_variable raised_;
  int64_t count_ = 0;
};

/// A check that the elements are 0, 1, 2 and so on in that order, and `least` to `most` of them.
inline auto counts_up(size_t least, size_t most) {
  return [least, most](const std::vector<int64_t>& numbers) {
    int64_t next = 0;
    return numbers.size() >= least && numbers.size() <= most &&
           std::all_of(numbers.begin(), numbers.end(), [&](int64_t number) { return number == next++; });
  };
}
inline auto counts_up(size_t size) { return counts_up(size, size); }

/// Adds each element to a tally.
struct CountInto {
  Tally* tally;
  void process(int64_t /*element*/) const { tally->add(); }
};
