#pragma once

#include <millrace/engine/portable/parts/packets.hpp>
#include <millrace/engine/state/accumulators.hpp>

// A GroupByKey or Combine around the runner's grouping. Packets hold accumulators, never elements.

namespace millrace::portable {

struct Combining {
  enum class Windows : uint8_t {
    /// Finite input whose windows fire once. They travel inside the packets, where nothing can be late.
    inside,
    /// Endless input whose windows fire once. The runner keeps those, for buckets of keys.
    of_buckets,
    /// The runner merges windows and runs the trigger, for each key.
    of_keys,
  };

  Reduction reduction;
  WindowingStrategy windowing;
  Windows windows = Windows::inside;
};

/// From elements to packets. It combines what one bundle has, unless that would change a pane.
Implementation precombine(ElementTypePtr type, Combining combining);
/// From groups of packets to results.
Implementation merge_and_extract(Combining combining);

}  // namespace millrace::portable
