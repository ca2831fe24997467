#pragma once

#include <millrace/engine/runtime/node_context.hpp>

#include <atomic>

namespace millrace {

/// Says for the length of a scope which transform a lane is working for, or that it only waits. That is two plain
/// stores for each batch, and lets a sampler divide a fused chain's time among its links.
class InHand {
 public:
  InHand(Lane& lane, const NodeContext* context) : lane_(lane), outer_(of(lane)) { set(context); }
  InHand(const InHand&) = delete;
  InHand& operator=(const InHand&) = delete;
  ~InHand() { set(outer_); }

  /// Any thread may ask.
  static const NodeContext* of(Lane& lane) { return std::atomic_ref(lane.in_hand).load(std::memory_order_relaxed); }

 private:
  void set(const NodeContext* context) { std::atomic_ref(lane_.in_hand).store(context, std::memory_order_relaxed); }

  Lane& lane_;
  const NodeContext* outer_;
};

}  // namespace millrace
