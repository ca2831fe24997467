#pragma once

#include <millrace/engine/base/function_ref.hpp>

#include <cstddef>

namespace millrace {

/// Calls `action` with each number below `count`, on a few threads of its own: for work that waits on a network. After
/// a call has thrown no more are begun, and the exception is rethrown.
void in_parallel(size_t count, FunctionRef<void(size_t)> action);

}  // namespace millrace
