#pragma once

#include <condition_variable>
#include <cstddef>
#include <mutex>
#include <utility>

namespace millrace::cloud {

/// Bytes of memory that many files share. It outlives its shares. Thread-safe.
class Budget {
 public:
  /// Some of it, which is given back by clear() or on destruction. Used by one thread at a time.
  class Share {
   public:
    explicit Share(Budget& budget) : budget_(budget) {}
    Share(Share&& other) noexcept : budget_(other.budget_), size_(std::exchange(other.size_, 0)) {}
    ~Share() { clear(); }

    /// Both succeed whatever the size if all of the budget is free.
    bool try_add(size_t size) {
      const std::scoped_lock lock(budget_.mutex_);
      return take(size);
    }
    void add(size_t size) {
      std::unique_lock lock(budget_.mutex_);
      budget_.freed_.wait(lock, [&] { return take(size); });
    }

    void clear() {
      const std::scoped_lock lock(budget_.mutex_);
      budget_.used_ -= std::exchange(size_, 0);
      budget_.freed_.notify_all();
    }

   private:
    bool take(size_t size) {
      if (budget_.used_ > 0 && budget_.used_ + size > budget_.limit_) return false;
      budget_.used_ += size;
      size_ += size;
      return true;
    }

    Budget& budget_;
    size_t size_ = 0;
  };

  explicit Budget(size_t limit) : limit_(limit) {}

 private:
  const size_t limit_;
  std::mutex mutex_;
  std::condition_variable freed_;
  size_t used_ = 0;
};

}  // namespace millrace::cloud
