#pragma once

#include <stop_token>
#include <utility>

namespace millrace {

/// Tells a FileSystem when the job that this thread works for is cancelled, so that it need not go on waiting for a
/// server. One that gives up throws IoError, which that job ignores. A commit is in no such scope.
class InterruptibleScope {
 public:
  /// It borrows the token.
  explicit InterruptibleScope(const std::stop_token& token) : outer_(std::exchange(current_, &token)) {}
  InterruptibleScope(const InterruptibleScope&) = delete;
  InterruptibleScope& operator=(const InterruptibleScope&) = delete;
  ~InterruptibleScope() { current_ = outer_; }

  /// Of this thread's scope. Outside any, it never stops.
  static std::stop_token token() { return current_ != nullptr ? *current_ : std::stop_token(); }

 private:
  static inline constinit thread_local const std::stop_token* current_ = nullptr;
  const std::stop_token* outer_;
};

}  // namespace millrace
