#include <millrace/engine/runtime/blocking_stage.hpp>
#include <millrace/engine/transforms/blocking.hpp>

namespace millrace::detail {

void make_blocking(GraphBuilder& builder, int concurrency) {
  constexpr int kMostThreads = 4096;
  if (concurrency < 1 || concurrency > kMostThreads) {
    builder.refuse("the concurrency must be from 1 to " + std::to_string(kMostThreads) + ", not " +
                   std::to_string(concurrency));
  }
  TransformNode& node = builder.current();
  const Implementation* fused = node.implementation.get();
  if (fused == nullptr || !fused->make_operator || fused->event_time || node.urn != urn::kParDo ||
      !node.side_inputs.empty()) {
    builder.refuse("blocking() takes one Map, Filter, FlatMap or ParDo, without state, timers or side inputs");
  }
  node.implementation = std::make_shared<const Implementation>(run_outside_steps(*fused, concurrency));
}

}  // namespace millrace::detail
