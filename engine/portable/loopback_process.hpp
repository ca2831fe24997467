#pragma once

#include <millrace/engine/files/local.hpp>
#include <millrace/engine/portable/child_process.hpp>

#include <atomic>
#include <optional>
#include <thread>

namespace millrace::portable {

/// A child process that can connect anywhere, but listens only on loopback addresses, as do its own children. A seccomp
/// filter hands their calls of bind() and listen() to a thread here, which puts loopback in place of "any address" and
/// refuses others. It confines a well-meaning server; it is no sandbox. The process group is killed with this object.
class LoopbackProcess {
 public:
  /// Throws Error if the kernel does not allow the filter.
  explicit LoopbackProcess(const ChildCommand& command);
  ~LoopbackProcess();

  bool has_ended() const { return has_ended_; }
  /// The errno that has kept this process from acting for the child, or 0. The child's call failed too.
  int obstacle() const { return obstacle_; }

 private:
  void supervise(const std::stop_token& stop);

  int child_ = 0;
  std::optional<Descriptor> listener_;
  std::atomic<bool> has_ended_ = false;
  std::atomic<int> obstacle_ = 0;
  /// The only thread here that has the filter. It starts the child and waits for it.
  std::jthread parent_;
  std::jthread supervisor_;
};

}  // namespace millrace::portable
