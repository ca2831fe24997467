#pragma once

#include <millrace/engine/runtime/node_context.hpp>

namespace millrace {

/// A link of a chain: one transform on one lane, used by one task at a time. It has passed on all that it makes of a
/// batch when process() returns, unless it keeps bundles. Whatever it throws fails the job in the transform's name.
class Operator : public Receiver {
 public:
  explicit Operator(NodeContext& context) : context_(context) {}

  void push(const Batch& batch) final;

  /// For a stage's inlet: the task that pushed to it is over, and the next has another ticket.
  virtual void end_task() {}
  /// A bundle ends before the watermark passes its elements, and otherwise after a short linger.
  virtual bool has_open_bundle() const { return false; }
  virtual void end_bundle() {}
  /// Called once when the job ends, however it ends.
  virtual void teardown() {}

  NodeContext& context() const { return context_; }

 protected:
  virtual void process(const Batch& batch) = 0;

 private:
  NodeContext& context_;
};

}  // namespace millrace
