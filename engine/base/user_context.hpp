#pragma once

#include <string_view>
#include <utility>

namespace millrace {

class Logger;
class MetricCells;

/// On whose behalf user code is running on this thread, so that logging and metrics need no argument passed down.
struct UserContext {
  std::string_view transform;
  Logger* logger = nullptr;
  /// This transform's metrics on this lane. Only the thread that has the context installed writes to them.
  MetricCells* metrics = nullptr;
};

/// Null outside a job.
inline constinit thread_local const UserContext* current_user_context = nullptr;

/// Installs a context for the length of a scope.
class UserScope {
 public:
  explicit UserScope(const UserContext& context) : outer_(std::exchange(current_user_context, &context)) {}
  UserScope(const UserScope&) = delete;
  UserScope& operator=(const UserScope&) = delete;
  ~UserScope() { current_user_context = outer_; }

 private:
  const UserContext* outer_;
};

}  // namespace millrace
