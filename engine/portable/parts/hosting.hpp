#pragma once

#include <millrace/engine/portable/parts/inner_job.hpp>

// Stages of the embedded engine inside a part. Each function gives what runs in one Bundle, which outlives it.

namespace millrace::portable {

/// Takes groups of packets. Each bundle runs the excerpt from start to end on those that it gets.
Implementation host_on_groups(std::shared_ptr<const Excerpt> excerpt, Bundle& bundle);
/// The same for elements as they are.
Implementation host_each_bundle(std::shared_ptr<const Excerpt> excerpt, Bundle& bundle);
/// The excerpt computes the side inputs of its last stage once, and that then takes the elements of all bundles.
Implementation host_with_copies(std::shared_ptr<const Excerpt> excerpt, Bundle& bundle);

}  // namespace millrace::portable
