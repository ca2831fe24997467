#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

namespace millrace {

using SteadyTime = std::chrono::steady_clock::time_point;

/// Where the driver sleeps. Handlers run on the driver's thread between steps, and a step follows each.
class EventLoop {
 public:
  EventLoop();
  ~EventLoop();

  /// A function that any thread may call, also after the loop is gone, to have `handler` run.
  std::function<void()> make_waker(std::function<void()> handler);
  /// Runs `handler` once, when `fd` has input or has reached its end. It replaces the handler that the same `waiter`
  /// has for `fd`. Driver's thread only.
  void when_readable(int fd, uint64_t waiter, std::function<void()> handler);

  /// Runs the handlers that are ready.
  void poll();
  /// Sleeps until a handler has run or the deadline has passed.
  void sleep(std::optional<SteadyTime> deadline);

 private:
  class Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace millrace
