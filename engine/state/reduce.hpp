#pragma once

#include <millrace/engine/runtime/implementation.hpp>
#include <millrace/engine/state/accumulators.hpp>

namespace millrace {

/// The keyed stage of a GroupByKey or Combine, with the key group that suits its input's windowing.
Implementation reduce_by_key(Reduction reduction);

}  // namespace millrace
