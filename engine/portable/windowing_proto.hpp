#pragma once

#include <millrace/windowing/strategy.hpp>

namespace org::apache::beam::model::pipeline::v1 {
class WindowingStrategy;
}

namespace millrace::portable {

/// Without its coder and environment. Workers assign all windows, so a function that Beam does not have, or whose
/// windows need no more merging, appears as fixed windows.
org::apache::beam::model::pipeline::v1::WindowingStrategy to_proto(const WindowingStrategy& strategy);

}  // namespace millrace::portable
