#pragma once

#include <millrace/engine/transforms/output.hpp>

#include <cstdint>
#include <utility>

namespace support {

/// A DoFn that emits only when a bundle ends: the sum of its elements.
struct SumOfBundle {
  int64_t sum = 0;
  void process(int64_t n, mr::Output<int64_t>& /*out*/) { sum += n; }
  void finish_bundle(mr::BundleOutput<int64_t>& out) { out.at({}, mr::Window::global(), std::exchange(sum, 0)); }
};

}  // namespace support
