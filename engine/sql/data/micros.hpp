#pragma once

#include <cstdint>

namespace millrace::sql {

/// SQL's times are in microseconds, and the engine's in milliseconds.
inline constexpr int64_t kMicrosPerMilli = 1000;

}  // namespace millrace::sql
