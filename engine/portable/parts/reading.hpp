#pragma once

#include <millrace/engine/portable/parts/inner_job.hpp>
#include <millrace/engine/runtime/sharing.hpp>

// A Source as a splittable DoFn. An ordinary part makes the splits, which the runner spreads. Each is then the
// restriction of one element.

namespace millrace::portable {

/// An element and its restriction, and those with their size.
using Restricted = KV<Bytes, Bytes>;
using SizedRestricted = KV<Restricted, double>;

struct Reading {
  std::shared_ptr<const SourceSharing> source;
  ElementTypePtr input_type;
  /// The source first, and then the operators that lead to its event time. Its input is Bytes.
  Excerpt excerpt;
  /// The outputs whose watermarks count.
  std::vector<size_t> timed_outputs;
  /// Whether a split may be cut while it is read. The part that stays cannot be written down, so that is only for
  /// runners that do not run it again.
  bool splits_dynamically = true;
};

/// From a source's input to the Bytes of each split.
Implementation make_splits(std::shared_ptr<const Source> source, ElementTypePtr input_type, size_t workers);
/// From an impulse to all the splits that its one side input holds. They go on at the earliest time, since a read's
/// records may be older than its input. The source still sees their own timestamps.
Implementation release_splits(Bundle& bundle);

// The steps into which a runner expands a splittable DoFn.
Implementation pair_with_restriction();
Implementation size_restrictions();
/// For a drain. It marks each, and the step that reads it then drains it as the embedded engine would.
Implementation truncate_restrictions();
Implementation read_restrictions(std::shared_ptr<const Reading> reading, Bundle& bundle);

}  // namespace millrace::portable
